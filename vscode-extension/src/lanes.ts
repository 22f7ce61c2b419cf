/** The Lanes panel, which the page in `webview/` draws. */

import * as vscode from "vscode";
import type { FromPanel, Lanes, ToPanel } from "../webview/messages";
import { messageOf } from "./process";
import { focusedThread } from "./time-travel";
import { command } from "./ui";

const VIEW = "ipu.lanes";
const IDLE = "While the IPU debugger is stopped, the vector registers are shown here.";
const EDITS = ["setVariable", "setExpression", "writeMemory"];

export function provideLanes(extension: vscode.Uri): vscode.Disposable {
  const stopped = new WeakSet<vscode.DebugSession>();
  let view: vscode.WebviewView | undefined;
  let latest = 0;

  async function refresh() {
    const request = ++latest;
    const session = vscode.debug.activeDebugSession;
    if (!view?.visible || (session?.type === "ipu" && !stopped.has(session))) {
      // While the program runs the last picture stays, so that a step does not flicker.
      return;
    }
    const message = session?.type === "ipu" ? await lanesOf(session) : { note: IDLE };
    if (request === latest) {
      await view?.webview.postMessage(message);
    }
  }

  function resolveWebviewView(resolved: vscode.WebviewView) {
    view = resolved;
    const folder = vscode.Uri.joinPath(extension, "dist");
    resolved.webview.options = { enableScripts: true, localResourceRoots: [folder] };
    resolved.webview.html = page(resolved.webview, folder);
    resolved.webview.onDidReceiveMessage((message: FromPanel) =>
      "ready" in message
        ? refresh()
        : vscode.commands.executeCommand("ipu.goToWrite", { expression: message.goToWrite }),
    );
    resolved.onDidDispose(() => {
      view = undefined;
    });
  }

  function createDebugAdapterTracker(session: vscode.DebugSession): vscode.DebugAdapterTracker {
    return {
      onDidSendMessage(message: { event?: string; command?: string }) {
        if (message.event === "stopped") {
          stopped.add(session);
        }
        if (message.event === "stopped" || EDITS.includes(message.command ?? "")) {
          void refresh();
        }
      },
    };
  }

  return vscode.Disposable.from(
    vscode.window.registerWebviewViewProvider(VIEW, { resolveWebviewView }),
    vscode.debug.registerDebugAdapterTrackerFactory("ipu", { createDebugAdapterTracker }),
    vscode.debug.onDidChangeActiveDebugSession(refresh),
    vscode.debug.onDidChangeActiveStackItem(refresh),
    command("ipu.showLanes", () => vscode.commands.executeCommand(`${VIEW}.focus`)),
  );
}

async function lanesOf(session: vscode.DebugSession): Promise<ToPanel> {
  try {
    const lanes: Lanes = await session.customRequest("ipu/lanes", { threadId: focusedThread() });
    return { lanes };
  } catch (error) {
    return { note: messageOf(error) };
  }
}

function page(webview: vscode.Webview, folder: vscode.Uri): string {
  const asset = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(folder, name));
  const own = webview.cspSource;
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src ${own}; script-src ${own}">
<link rel="stylesheet" href="${asset("lanes.css")}">
<body><script src="${asset("lanes.js")}"></script></body>
</html>`;
}
