/** A thin client: whatever another editor could use belongs in the server or the adapter. */

import * as vscode from "vscode";
import { provideDebugging } from "./debugging";
import { provideExpansions } from "./expansion";
import { provideLanes } from "./lanes";
import { provideNewProject } from "./new-project";
import { provideProfiles } from "./profile";
import { Server } from "./server";
import { showStatus } from "./status";
import { provideTests } from "./testing";
import { provideTimeTravel } from "./time-travel";
import { Tools } from "./tools";
import { command } from "./ui";
import { provideWalkthrough } from "./walkthrough";

let running: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("IPU", { log: true });
  const tools = new Tools(context, log);
  const server = new Server(tools, log);
  context.subscriptions.push(
    log,
    showStatus(server),
    provideExpansions(server),
    provideDebugging(server),
    provideTimeTravel(),
    provideLanes(context.extensionUri),
    provideTests(server),
    provideProfiles(server),
    provideNewProject(server, context.globalState),
    provideWalkthrough(server, context.extension.id),
    tools.onDidChange(() => server.restart()),
    command("ipu.restartServer", () => server.restart()),
    command("ipu.install", () => tools.install()),
    command("ipu.offerInstallation", () => tools.offerInstallation()),
    command("ipu.showLog", () => log.show()),
    command("ipu.openSettings", () =>
      vscode.commands.executeCommand("workbench.action.openSettings", "ipu.python"),
    ),
  );
  void vscode.commands.executeCommand("setContext", "ipu.active", true);
  running = server;
  void server.restart();
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}
