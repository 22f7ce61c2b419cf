/** The commands behind the Getting Started walkthrough, whose steps are in package.json. */

import * as vscode from "vscode";
import { showKernel } from "./programs";
import type { Server } from "./server";
import { command } from "./ui";

export function provideWalkthrough(server: Server, extensionId: string): vscode.Disposable {
  const execute = vscode.commands.executeCommand;
  // While the walkthrough has the focus, no editor is active.
  const onKernel = (id: string) => async () => execute(id, await showKernel());
  return vscode.Disposable.from(
    server.onDidChangeState((state) => execute("setContext", "ipu.ready", state === "running")),
    command("ipu.gettingStarted", () => openWalkthrough(`${extensionId}#gettingStarted`)),
    command("ipu.walkthrough.open", () => showKernel()),
    command("ipu.walkthrough.run", onKernel("ipu.run")),
    command("ipu.walkthrough.profile", onKernel("ipu.profile")),
  );
}

/**
 * VS Code reads the extensions' walkthroughs only as it opens its first, too late to find ours.
 * It then shows one of its own, whose title the tab would keep.
 */
async function openWalkthrough(id: string): Promise<void> {
  const open = () => vscode.commands.executeCommand("workbench.action.openWalkthrough", id);
  await open();
  const { tabGroups } = vscode.window;
  const tab = tabGroups.activeTabGroup.activeTab;
  if (tab && tab.input === undefined) {
    await tabGroups.close(tab);
  }
  await open();
}
