/** The cases of `ipu.toml` and `kernel.toml` files in the Testing view, grouped by program. */

import * as path from "node:path";
import * as vscode from "vscode";
import { launchOf } from "./debugging";
import { messageOf } from "./process";
import { CASES, type Case } from "./protocol";
import type { Server } from "./server";
import { debugCases, runCases, type Test } from "./test-runs";
import { asRange, command, keyOf } from "./ui";

const CONFIGURATIONS = "**/{ipu,kernel}.toml";
const SKIPPED = "**/{.*,node_modules,site-packages,bazel-*}/**";

export function provideTests(server: Server): vscode.Disposable {
  const controller = vscode.tests.createTestController("ipu", "IPU");
  const tests = new WeakMap<vscode.TestItem, Test>();
  let latest = 0;

  async function discover() {
    if (server.state !== "running") {
      return;
    }
    const request = ++latest;
    const files = await vscode.workspace.findFiles(CONFIGURATIONS, SKIPPED);
    const items = (await Promise.all(files.map(itemsOf))).flat();
    if (request === latest) {
      controller.items.replace(items);
    }
  }

  async function itemsOf(file: vscode.Uri): Promise<vscode.TestItem[]> {
    const programs = new Map<string, vscode.TestItem>();
    try {
      for (const found of await server.request(CASES, { uri: keyOf(file) })) {
        const parent =
          programs.get(found.program) ?? fileItem(vscode.Uri.parse(found.program), file);
        programs.set(found.program, parent);
        parent.children.add(caseItem(found));
      }
      return [...programs.values()];
    } catch (error) {
      const brief = messageOf(error).replaceAll(file.fsPath, path.basename(file.fsPath));
      return [Object.assign(fileItem(file, file), { error: brief })];
    }
  }

  function fileItem(uri: vscode.Uri, configuration: vscode.Uri): vscode.TestItem {
    const id = `${keyOf(configuration)} ${keyOf(uri)}`;
    const item = controller.createTestItem(id, path.basename(uri.fsPath), uri);
    const folder = path.dirname(vscode.workspace.asRelativePath(uri));
    item.description = folder === "." ? undefined : folder;
    return item;
  }

  function caseItem({ name, program, location }: Case): vscode.TestItem {
    const item = controller.createTestItem(name, name, vscode.Uri.parse(location?.uri ?? program));
    item.range = location ? asRange(location.range) : undefined;
    tests.set(item, { item, name, program: vscode.Uri.parse(program) });
    return item;
  }

  function profile(label: string, kind: vscode.TestRunProfileKind, execute: typeof runCases) {
    const handler = async (request: vscode.TestRunRequest, token: vscode.CancellationToken) => {
      const run = controller.createTestRun(request);
      const items = leaves(request.include ?? childrenOf(controller.items), request.exclude ?? []);
      for (const item of items.filter((broken) => broken.error)) {
        run.errored(item, new vscode.TestMessage(String(item.error)));
      }
      try {
        const chosen = items.flatMap((item) => tests.get(item) ?? []);
        await execute(server, chosen, run, token);
      } finally {
        run.end();
      }
    };
    return controller.createRunProfile(label, kind, handler, true);
  }

  /** For the button on a failed test's message. */
  async function debugFailure(clicked: { test: vscode.TestItem }) {
    const test = tests.get(clicked.test);
    if (test) {
      const configuration = { ...launchOf(test.program, test.name), stopOnMismatch: true };
      const folder = vscode.workspace.getWorkspaceFolder(test.program);
      await vscode.debug.startDebugging(folder, configuration);
    }
  }

  controller.refreshHandler = discover;
  const watcher = vscode.workspace.createFileSystemWatcher("**/{ipu,kernel,registry}.toml");
  return vscode.Disposable.from(
    controller,
    watcher,
    command("ipu.debugFailure", debugFailure),
    profile("Run", vscode.TestRunProfileKind.Run, runCases),
    profile("Debug", vscode.TestRunProfileKind.Debug, debugCases),
    server.onDidChangeState(discover),
    watcher.onDidCreate(discover),
    watcher.onDidChange(discover),
    watcher.onDidDelete(discover),
  );
}

function leaves(
  items: readonly vscode.TestItem[],
  excluded: readonly vscode.TestItem[],
): vscode.TestItem[] {
  return items
    .filter((item) => !excluded.includes(item))
    .flatMap((item) => (item.children.size ? leaves(childrenOf(item.children), excluded) : item));
}

function childrenOf(collection: vscode.TestItemCollection): vscode.TestItem[] {
  return [...collection].map(([, item]) => item);
}
