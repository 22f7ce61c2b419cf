import { createHash } from "node:crypto";
import { copyFile, mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import * as path from "node:path";
import type { Candidate } from "./discovery";
import { executableName, onPath, pythonIn, SCRIPTS } from "./executables";
import { lastLine, messageOf, outputOf, type RunOptions } from "./process";

const PYTHONS = ["python3", "python", "py", "python3.13", "python3.12", "python3.11"];
const COMMANDS = ["ipu", "ipu-as"].map(executableName);
const CHECK_PYTHON = `
import sys
if sys.version_info < (3, 11): sys.exit("it is Python " + sys.version.split()[0])
try: import ensurepip
except ImportError: sys.exit("it cannot create environments; install its package python3-venv")
`;

/** The environment that the extension makes for the wheel it carries. */
export class PrivateEnvironment {
  /** A folder for PATH. The environment's own `bin` would also bring its Python and pip. */
  readonly commands: string;
  private readonly stamp: string;

  constructor(
    private readonly folder: string,
    private readonly wheelFolder: string,
  ) {
    this.commands = path.join(folder, "commands");
    this.stamp = path.join(folder, "wheel.sha256");
  }

  /** An installation that was cut short is absent; one of another wheel is outdated. */
  async state(): Promise<"absent" | "outdated" | "current"> {
    const installed = await readFile(this.stamp, "utf8").catch(() => undefined);
    if (installed === undefined) {
      return "absent";
    }
    return installed === (await this.wheel()).digest ? "current" : "outdated";
  }

  async candidate(): Promise<Candidate | undefined> {
    if ((await this.state()) === "absent") {
      return undefined;
    }
    const program = pythonIn(this.folder);
    return { origin: "the extension's own environment", kind: "python", program };
  }

  async install(preferred: string[], report: (step: string) => void, options: RunOptions) {
    const wheel = await this.wheel();
    if ((await this.state()) !== "outdated") {
      report("creating an environment");
      const base = await basePython(preferred, options);
      await rm(this.folder, { recursive: true, force: true });
      await mkdir(this.folder, { recursive: true });
      await outputOf(isolated(base), ["-m", "venv", this.folder], options);
    }
    const onOutput = (text: string) => {
      options.onOutput?.(text);
      const step = /^(Collecting [\w.-]+|Installing)/.exec(lastLine(text))?.[0];
      if (step) {
        report(step.toLowerCase());
      }
    };
    const file = (await this.platformWheel(options)) ?? wheel.file;
    const pip = (...args: string[]) =>
      outputOf(isolated(pythonIn(this.folder)), ["-m", "pip", "install", ...args, file], {
        ...options,
        onOutput,
      });
    // Dependencies come first, so that an update without a network keeps the old version.
    // pytest runs the tests of a new project.
    await pip("--no-input", "--disable-pip-version-check", "--no-compile", "pytest");
    if ((await this.state()) === "outdated") {
      // pip takes a new wheel of the same version for installed.
      await pip("--no-index", "--no-deps", "--force-reinstall");
    }
    await mkdir(this.commands, { recursive: true });
    for (const name of COMMANDS) {
      await copyFile(path.join(this.folder, SCRIPTS, name), path.join(this.commands, name));
    }
    await writeFile(this.stamp, wheel.digest);
  }

  /** The wheel for platforms that have no llvmlite, if pip says that this is one of them. */
  private async platformWheel(options: RunOptions): Promise<string | undefined> {
    const name = (await readdir(this.wheelFolder)).find(isPlatformWheel);
    if (!name) {
      return undefined;
    }
    const file = path.join(this.wheelFolder, name);
    const dryRun = ["-m", "pip", "install", "--dry-run", "--no-index", "--no-deps", file];
    return outputOf(isolated(pythonIn(this.folder)), dryRun, { signal: options.signal }).then(
      () => file,
      () => undefined,
    );
  }

  private async wheel() {
    const files = await readdir(this.wheelFolder);
    const name = files.find((file) => file.endsWith(".whl") && !isPlatformWheel(file));
    if (!name) {
      throw new Error("this build of the extension has no wheel; build it with `make vsix`");
    }
    const file = path.join(this.wheelFolder, name);
    const bytes = await readFile(file);
    return { file, digest: createHash("sha256").update(bytes).digest("hex") };
  }
}

function isPlatformWheel(name: string): boolean {
  return name.endsWith(".whl") && name.includes("musllinux");
}

async function basePython(preferred: string[], options: RunOptions): Promise<string> {
  const tried: string[] = [];
  for (const program of new Set([...preferred, ...PYTHONS.flatMap((name) => onPath(name) ?? [])])) {
    try {
      await outputOf(isolated(program), ["-c", CHECK_PYTHON], { signal: options.signal });
      return program;
    } catch (error) {
      options.signal?.throwIfAborted();
      tried.push(`${program} (${messageOf(error)})`);
    }
  }
  const found = tried.length ? `Tried ${tried.join(", ")}` : "There is none on PATH";
  throw new Error(
    `it needs Python 3.11 or later. ${found}. Install one from python.org or with your package manager, or set ipu.python`,
  );
}

function isolated(program: string) {
  return { program, args: ["-I", "-X", "utf8"] };
}
