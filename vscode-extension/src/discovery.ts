/** Where ipu-tools may be installed. This file does not need VS Code, so Node alone tests it. */

import { homedir } from "node:os";
import * as path from "node:path";
import { onPath, programIn } from "./executables";
import { type Command, messageOf, outputOf } from "./process";

export interface Candidate {
  /** How messages name it. */
  readonly origin: string;
  readonly kind: "python" | "ipu";
  /** An absolute path, or nothing if this origin offers none. */
  readonly program: string | undefined;
}

/** A working `ipu` command. */
export interface Toolchain extends Command {
  readonly origin: string;
  readonly version: string;
}

export interface Search {
  readonly found?: Toolchain;
  /** Each earlier origin, and if it offered a program, why that would not do. */
  readonly tried: readonly string[];
}

export interface Surroundings {
  readonly setting: string;
  readonly selectedPython: string | undefined;
  readonly folders: readonly string[];
}

export const SETTING = "the ipu.python setting";
const PROBE_SECONDS = 60;

export function candidates({ setting, selectedPython, folders }: Surroundings): Candidate[] {
  const venvs = folders.flatMap((folder) => programIn(path.join(folder, ".venv")) ?? []);
  return [
    candidate(SETTING, programAt(setting, folders[0])),
    candidate("the Python extension's interpreter", programAt(selectedPython, folders[0])),
    ...(venvs.length ? venvs : [undefined]).map((venv) => candidate("the workspace's .venv", venv)),
    { origin: "ipu on PATH", kind: "ipu", program: onPath("ipu") },
  ];
}

function candidate(origin: string, program: string | undefined): Candidate {
  const isIpu = /^ipu(\.exe)?$/i.test(path.basename(program ?? ""));
  return { origin, kind: isIpu ? "ipu" : "python", program };
}

export async function search(choices: readonly Candidate[]): Promise<Search> {
  const tried: string[] = [];
  for (const { origin, kind, program } of choices) {
    if (!program) {
      tried.push(origin);
      continue;
    }
    // -P keeps the working folder off sys.path, where a folder `ipu_lang` would be run.
    const command = { program, args: kind === "python" ? ["-P", "-m", "ipu_lang"] : [] };
    try {
      return { found: { ...command, origin, version: await versionOf(command) }, tried };
    } catch (error) {
      tried.push(`${origin} (${program}): ${explained(messageOf(error))}`);
    }
  }
  return { tried };
}

async function versionOf(command: Command): Promise<string> {
  const output = await outputOf(command, ["--version"], { seconds: PROBE_SECONDS });
  const version = /^.*\bipu.*, version (\S+)/m.exec(output)?.[1];
  if (!version) {
    throw new Error("it is a different program");
  }
  return version;
}

function explained(problem: string): string {
  if (/No module named '?ipu_lang/.test(problem)) {
    return "ipu-tools is not installed there";
  }
  if (problem.endsWith("EACCES")) {
    return "it is neither a program nor a folder that has Python or ipu";
  }
  return problem.startsWith("Try `python -h'") ? "it is older than Python 3.11" : problem;
}

/** A path to Python or `ipu`, a folder that has one, or a name on PATH. */
function programAt(written: string | undefined, folder = homedir()): string | undefined {
  if (!written) {
    return undefined;
  }
  const text = written
    .replace(/^(~|\$\{userHome\})(?=[\\/])/, homedir)
    .replace(/\$\{workspaceFolder\}/g, () => folder);
  const named = path.basename(text) === text ? onPath(text) : undefined;
  const file = named ?? path.resolve(folder, text);
  return programIn(file) ?? file;
}
