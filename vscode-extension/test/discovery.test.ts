import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import * as path from "node:path";
import { afterEach, beforeEach, test } from "node:test";
import { candidates, type Surroundings, search } from "../src/discovery";
import { onPath, pythonIn } from "../src/executables";
import { PrivateEnvironment } from "../src/installer";

const WORKS = 'echo "ipu, version 1.2.3"';
const LACKS_IT = 'echo "python: No module named ipu_lang" >&2; exit 1';

let root = "";

beforeEach(() => {
  root = mkdtempSync(path.join(tmpdir(), "ipu é $& "));
  process.env.PATH = path.join(root, "path");
});
afterEach(() => rmSync(root, { recursive: true }));

function script(file: string, body: string): string {
  const whole = path.resolve(root, file);
  mkdirSync(path.dirname(whole), { recursive: true });
  writeFileSync(whole, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return whole;
}

function among(given: Partial<Surroundings>) {
  return candidates({ setting: "", selectedPython: undefined, folders: [root], ...given });
}

test("each origin outranks the ones after it", async () => {
  const programs = ["set", "selected", pythonIn(".venv"), "path/ipu"].map((f) => script(f, WORKS));
  const choices = among({ setting: programs[0], selectedPython: programs[1] });
  for (const program of programs) {
    const { found } = await search(choices);
    assert.deepEqual([found?.program, found?.version], [program, "1.2.3"]);
    script(program, LACKS_IT);
  }
});

test("a failure says what was wrong with each origin", async () => {
  const setting = script("old", 'echo "Try \\`python -h\' for more information." >&2; exit 2');
  const selectedPython = script("selected", LACKS_IT);
  const other = script("path/ipu", "echo Instant Pot Utility");
  assert.deepEqual(await search(among({ setting, selectedPython })), {
    tried: [
      `the ipu.python setting (${setting}): it is older than Python 3.11`,
      `the Python extension's interpreter (${selectedPython}): ipu-tools is not installed there`,
      "the workspace's .venv",
      `ipu on PATH (${other}): it is a different program`,
    ],
  });
});

test("the setting may be relative, a variable, an environment or a name", () => {
  const python = script(pythonIn("env"), WORKS);
  const resolved = (setting: string) => among({ setting })[0]?.program;
  // biome-ignore lint/suspicious/noTemplateCurlyInString: this is VS Code's notation
  for (const setting of ["env", pythonIn("env"), "${workspaceFolder}/env"]) {
    assert.equal(resolved(setting), python);
  }
  assert.equal(resolved("~/no/python"), path.join(homedir(), "no/python"));
  const named = script("path/python3", WORKS);
  assert.equal(resolved("python3"), named);
});

test("the setting may be ipu itself, a bin folder, or a root that holds Python", async () => {
  const ipu = script("tools/ipu", `test "$1" = --version && ${WORKS}`);
  const expected = {
    "tools/ipu": ipu,
    tools: ipu,
    "env/bin": script("env/bin/python3", WORKS),
    conda: script("conda/python", WORKS),
  };
  for (const [setting, program] of Object.entries(expected)) {
    assert.equal((await search(among({ setting }))).found?.program, program);
  }
});

test("a setting that names no program says so", async () => {
  mkdirSync(path.join(root, "empty"));
  const { tried } = await search(among({ setting: "empty" }));
  assert.match(tried[0] ?? "", /neither a program nor a folder that has Python or ipu$/);
});

test("a folder or a plain file on PATH does not hide a program", () => {
  mkdirSync(path.join(root, "a/ipu"), { recursive: true });
  writeFileSync(path.join(root, "ipu"), "");
  process.env.PATH = ["a", ".", "b"].map((name) => path.join(root, name)).join(path.delimiter);
  const program = script("b/ipu", WORKS);
  assert.equal(onPath("ipu"), program);
});

test("a relative folder on PATH is not searched", () => {
  process.env.PATH = path.relative(process.cwd(), path.dirname(script("ipu", WORKS)));
  assert.equal(onPath("ipu"), undefined);
});

test("an installation without a suitable Python names the ones that it tried", async () => {
  script("wheels/ipu_tools.whl", "");
  const old = script("path/python3", "echo it is Python 3.9.2 >&2; exit 1");
  const own = new PrivateEnvironment(path.join(root, "own"), path.join(root, "wheels"));
  await assert.rejects(
    own.install([], () => {}, {}),
    (error: Error) => error.message.includes(`Tried ${old} (it is Python 3.9.2). Install one`),
  );
  assert.equal(await own.state(), "absent");
});

test("another wheel outdates the private environment until it is installed", async () => {
  script("wheels/ipu_tools.whl", "");
  script("own/wheel.sha256", "of an earlier wheel");
  const own = new PrivateEnvironment(path.join(root, "own"), path.join(root, "wheels"));
  script(pythonIn("own"), "echo no network >&2; exit 1");
  await assert.rejects(
    own.install([], () => {}, {}),
    /no network/,
  );
  assert.equal(await own.state(), "outdated");
  for (const name of ["python", "ipu", "ipu-as"]) {
    script(`own/bin/${name}`, "");
  }
  await own.install([], () => {}, {});
  assert.equal(await own.state(), "current");
  assert.deepEqual(readdirSync(own.commands), ["ipu", "ipu-as"]);
});
