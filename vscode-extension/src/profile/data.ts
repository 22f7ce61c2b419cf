/** Runs `ipu profile`. docs/profiling.md describes its JSON. */

import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { type Command, jsonOf, type RunOptions } from "../process";

/** A line, from 1. A binary without its source has none. */
export interface Place {
  readonly file: string | null;
  readonly line: number | null;
}

export interface Count extends Place {
  readonly cycles: number;
}

export interface Store extends Place {
  /** Innermost first. */
  readonly calls: readonly Place[];
  /** In decibels, or null if nothing was lost. */
  readonly snr: number | null;
  readonly summary: string;
  readonly details: string;
}

export interface Profile {
  readonly cycles: number;
  readonly lines: readonly Count[];
  readonly calls: readonly Count[];
  readonly advice: readonly (Place & { readonly message: string })[];
  readonly merges: readonly number[];
  readonly no_advice: string | null;
  readonly warnings: readonly string[];
  readonly precision: { readonly stores: readonly Store[] } | null;
  readonly status: string;
  readonly fault: { readonly message: string } | null;
}

export async function runProfiler(toolchain: Command, args: string[], options: RunOptions) {
  const folder = await mkdtemp(path.join(tmpdir(), "ipu-profile-"));
  const page = path.join(folder, "report.html");
  try {
    const all = ["profile", ...args, "--json", `--html=${page}`];
    const profile = await jsonOf<Profile>(toolchain, all, options);
    return { profile, html: await readFile(page, "utf8") };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
