/** Says when the text in an editor is not what the debugger runs, and offers a restart. */

import * as path from "node:path";
import * as vscode from "vscode";
import { keyOf, plain } from "./ui";

const RESTART = "Restart";

export function provideStaleSources(): vscode.Disposable {
  /** The files that were edited since the session last started. */
  const edited = new Set<string>();
  const running = new Set<vscode.DebugSession>();
  let lastWarning: string | undefined;

  async function warn(session: vscode.DebugSession, message: string) {
    // The adapter sees the same edit when it is saved.
    if (message === lastWarning) {
      return;
    }
    lastWarning = message;
    if (await vscode.window.showWarningMessage(plain(message), RESTART)) {
      await vscode.workspace.saveAll();
      await (running.has(session)
        ? vscode.commands.executeCommand("workbench.action.debug.restart")
        : vscode.debug.startDebugging(session.workspaceFolder, session.configuration));
    }
  }

  async function onEdit({ document, contentChanges }: vscode.TextDocumentChangeEvent) {
    const session = vscode.debug.activeDebugSession;
    const key = keyOf(document.uri);
    if (session?.type !== "ipu" || !contentChanges.length || edited.has(key)) {
      return;
    }
    edited.add(key);
    const { paths }: { paths: string[] } = await session.customRequest("ipu/sourceFiles");
    if (paths.some((file) => keyOf(vscode.Uri.file(file)) === key)) {
      const name = path.basename(document.fileName);
      const problem = `${name} has changed since it was assembled, so its lines may be off.`;
      await warn(session, `${problem} Restart to load it.`);
    }
  }

  function track(session: vscode.DebugSession): vscode.DebugAdapterTracker {
    running.add(session);
    return {
      onWillReceiveMessage({ command }: { command?: string }) {
        if (command === "launch" || command === "restart") {
          edited.clear();
          lastWarning = undefined;
        }
      },
      onDidSendMessage({ event, body }: { event?: string; body: { message: string } }) {
        if (event === "ipu/staleSource" || event === "ipu/restartFailed") {
          void warn(session, body.message);
        }
      },
      onWillStopSession: () => running.delete(session),
    };
  }

  return vscode.Disposable.from(
    vscode.workspace.onDidChangeTextDocument(onEdit),
    vscode.debug.registerDebugAdapterTrackerFactory("ipu", { createDebugAdapterTracker: track }),
  );
}
