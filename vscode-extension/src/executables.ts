/** Finds executables on PATH and in Python environments. */

import { accessSync, constants, lstatSync } from "node:fs";
import * as path from "node:path";

const WINDOWS = process.platform === "win32";

/** The folder of a virtual environment that holds its commands. */
export const SCRIPTS = WINDOWS ? "Scripts" : "bin";

export function executableName(name: string): string {
  return WINDOWS && !/\.exe$/i.test(name) ? `${name}.exe` : name;
}

/** `existsSync` and `stat` follow a Microsoft Store alias, whose target may not be read. */
function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return !lstatSync(file).isDirectory();
  } catch {
    return false;
  }
}

function findIn(folders: readonly string[], ...names: string[]): string | undefined {
  return folders
    .flatMap((folder) => names.map((name) => path.join(folder, executableName(name))))
    .find(isExecutable);
}

/** Unlike the system's own search, this never looks in the working folder or picks a batch file. */
export function onPath(name: string): string | undefined {
  return findIn((process.env.PATH ?? "").split(path.delimiter).filter(path.isAbsolute), name);
}

/** Where `venv` puts the interpreter. */
export function pythonIn(environment: string): string {
  return path.join(environment, SCRIPTS, executableName("python"));
}

/** `ipu` or Python, in an environment or its `bin`. On Windows, conda's Python is in the root. */
export function programIn(folder: string): string | undefined {
  const scripts = path.join(folder, SCRIPTS);
  return findIn([scripts], "python", "python3") ?? findIn([folder], "ipu", "python", "python3");
}
