import { execFile } from "node:child_process";

/** A program and its first arguments. It never goes through a shell. */
export interface Command {
  readonly program: string;
  readonly args: readonly string[];
}

export interface Finished {
  readonly status: number;
  readonly stdout: string;
  readonly stderr: string;
}

export interface RunOptions {
  readonly cwd?: string;
  readonly signal?: AbortSignal;
  readonly seconds?: number;
  readonly onOutput?: (text: string) => void;
}

/** Rejects only if the command could not start, or was ended from outside. */
export function run(command: Command, args: string[], options: RunOptions = {}): Promise<Finished> {
  const { cwd, signal, seconds = 0, onOutput } = options;
  const settings = {
    cwd,
    signal,
    timeout: seconds * 1000,
    maxBuffer: 256 << 20,
    windowsHide: true,
    // On Windows, Python writes to a pipe in the legacy code page.
    env: { ...process.env, PYTHONIOENCODING: "utf-8" },
  };
  return new Promise((resolve, reject) => {
    const all = [...command.args, ...args];
    const child = execFile(command.program, all, settings, (error, stdout, stderr) => {
      if (!error || typeof error.code === "number") {
        resolve({ status: Number(error?.code ?? 0), stdout, stderr });
      } else if (error.code === "ENOENT") {
        reject(new Error("there is no such program"));
      } else {
        reject(error.killed && seconds ? new Error(`no response within ${seconds} s`) : error);
      }
    });
    child.stdin?.end();
    if (onOutput) {
      child.stdout?.on("data", onOutput);
      child.stderr?.on("data", onOutput);
    }
  });
}

/** The output of a command that must succeed. Its last words become the error's message. */
export async function outputOf(command: Command, args: string[], options: RunOptions = {}) {
  const { status, stdout, stderr } = await run(command, args, options);
  if (status !== 0) {
    throw new Error(lastLine(stderr) || lastLine(stdout) || `it exited with status ${status}`);
  }
  return stdout;
}

/** The report of a `--json` command. It has one even if the program that it ran was wrong. */
export async function jsonOf<T>(command: Command, args: string[], options: RunOptions): Promise<T> {
  const { status, stdout, stderr } = await run(command, args, options);
  try {
    return JSON.parse(stdout);
  } catch {
    throw new Error(stderr.trim() || `\`ipu ${args[0]}\` gave status ${status} and no report`);
  }
}

export function lastLine(text: string): string {
  return text.trim().split(/\r?\n/).at(-1) ?? "";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
