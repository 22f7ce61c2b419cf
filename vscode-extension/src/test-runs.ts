/** Runs and debugs cases for the Testing view. */

import * as path from "node:path";
import * as vscode from "vscode";
import { launchOf } from "./debugging";
import { jsonOf, messageOf } from "./process";
import type { Server } from "./server";
import { signalOf } from "./ui";

export interface Test {
  readonly item: vscode.TestItem;
  readonly program: vscode.Uri;
  readonly name: string;
}

/** One case in the report of `ipu test --json`. */
interface Result {
  readonly name: string;
  readonly status: "passed" | "failed" | "error" | "unchecked";
  readonly seconds: number;
  readonly message: string;
  /** What its harness printed. */
  readonly output: string;
  readonly file: string | null;
  readonly line: number | null;
}

export async function runCases(
  server: Server,
  tests: readonly Test[],
  run: vscode.TestRun,
  token: vscode.CancellationToken,
): Promise<void> {
  const signal = signalOf(token);
  for (const { item } of tests) {
    run.enqueued(item);
  }
  for (const program of new Set(tests.map((test) => test.program.fsPath))) {
    const batch = tests.filter((test) => test.program.fsPath === program);
    const cwd = path.dirname(program);
    for (const { item } of batch) {
      run.started(item);
    }
    try {
      const args = ["test", program, "--json", ...batch.map(({ name }) => `--case=${name}`)];
      const results = await jsonOf<Result[]>(await server.toolchain(), args, { cwd, signal });
      for (const test of batch) {
        record(
          run,
          test,
          results.find(({ name }) => name === test.name),
          cwd,
        );
      }
    } catch (error) {
      if (signal.aborted) {
        return;
      }
      for (const { item } of batch) {
        run.errored(item, new vscode.TestMessage(messageOf(error)));
      }
    }
  }
}

function record(
  run: vscode.TestRun,
  { item, name }: Test,
  result: Result | undefined,
  cwd: string,
) {
  if (!result) {
    run.errored(item, new vscode.TestMessage(`\`ipu test\` did not run the case ${name}`));
    return;
  }
  const { status, message, file, line, seconds } = result;
  const output = `${result.output}${name}: ${status}\n${message}`.trimEnd();
  run.appendOutput(`${output}\n`.replaceAll("\n", "\r\n"), undefined, item);
  const report = new vscode.TestMessage(message);
  report.contextValue = status === "failed" ? "ipu.failed" : undefined;
  if (file && line) {
    const uri = vscode.Uri.file(path.resolve(cwd, file));
    report.location = new vscode.Location(uri, new vscode.Position(line - 1, 0));
  }
  if (status === "passed") {
    run.passed(item, seconds * 1000);
  } else if (status === "unchecked") {
    run.skipped(item);
  } else {
    run[status === "failed" ? "failed" : "errored"](item, report, seconds * 1000);
  }
}

/** One session after another. The user may edit the state, so a session gives no verdict. */
export async function debugCases(
  _server: Server,
  tests: readonly Test[],
  testRun: vscode.TestRun,
  token: vscode.CancellationToken,
): Promise<void> {
  for (const { program, name } of tests) {
    if (token.isCancellationRequested) {
      return;
    }
    const configuration = { ...launchOf(program, name), stopOnMismatch: true };
    const isOurs = (session: vscode.DebugSession) => session.name === configuration.name;
    const listeners: vscode.Disposable[] = [];
    vscode.debug.onDidStartDebugSession(
      (session) => {
        if (isOurs(session)) {
          listeners.push(token.onCancellationRequested(() => vscode.debug.stopDebugging(session)));
        }
      },
      undefined,
      listeners,
    );
    const ended = new Promise<void>((resolve) => {
      listeners.push(vscode.debug.onDidTerminateDebugSession((s) => isOurs(s) && resolve()));
    });
    try {
      const folder = vscode.workspace.getWorkspaceFolder(program);
      if (await vscode.debug.startDebugging(folder, configuration, { testRun })) {
        await ended;
      }
    } finally {
      vscode.Disposable.from(...listeners).dispose();
    }
  }
}
