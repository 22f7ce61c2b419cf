/** The Lanes panel, which the page in `webview/` draws. */

import * as vscode from "vscode";
import type { FromPanel, Lanes, ToPanel } from "../webview/messages";
import { messageOf } from "./process";
import { currentFocus, type Focus } from "./time-travel";
import { command } from "./ui";

const VIEW = "ipu.lanes";
const IDLE = "While the IPU debugger is stopped, the vector registers are shown here.";

export function provideLanes(extension: vscode.Uri): vscode.Disposable {
  let view: vscode.WebviewView | undefined;
  let latest = 0;
  /** The text of the last stop, such as the answer to a double click on a lane. */
  let answer: string | undefined;

  async function draw() {
    const request = ++latest;
    const focus = view?.visible ? currentFocus() : undefined;
    const message = focus ? await lanesOf(focus, answer) : { note: IDLE };
    // While the program runs the last picture stays, so that a step does not flicker.
    const isRunning = "note" in message && focus && focus.frameId === undefined;
    if (request === latest && !isRunning) {
      await view?.webview.postMessage(message);
    }
  }

  async function refresh() {
    if (currentFocus() || vscode.debug.activeDebugSession?.type !== "ipu") {
      await draw();
    }
  }

  function resolveWebviewView(resolved: vscode.WebviewView) {
    view = resolved;
    const folder = vscode.Uri.joinPath(extension, "dist");
    resolved.webview.options = { enableScripts: true, localResourceRoots: [folder] };
    resolved.webview.html = page(resolved.webview, folder);
    resolved.webview.onDidReceiveMessage((message: FromPanel) =>
      "ready" in message
        ? draw()
        : vscode.commands.executeCommand("ipu.goToWrite", {
            expression: message.goToWrite,
            quiet: true,
          }),
    );
    resolved.onDidDispose(() => {
      view = undefined;
    });
  }

  const tracker: vscode.DebugAdapterTracker = {
    onDidSendMessage({ event, body }: { event?: string; body: { text?: string } }) {
      if (event === "stopped") {
        answer = body.text;
      }
      // The user has changed a value.
      if (event === "invalidated") {
        void refresh();
      }
    },
  };

  return vscode.Disposable.from(
    vscode.window.registerWebviewViewProvider(VIEW, { resolveWebviewView }),
    vscode.debug.registerDebugAdapterTrackerFactory("ipu", {
      createDebugAdapterTracker: () => tracker,
    }),
    vscode.debug.onDidChangeActiveDebugSession(refresh),
    vscode.debug.onDidChangeActiveStackItem(refresh),
    command("ipu.showLanes", () => vscode.commands.executeCommand(`${VIEW}.focus`)),
  );
}

async function lanesOf({ session, threadId }: Focus, answer?: string): Promise<ToPanel> {
  try {
    const lanes: Lanes = await session.customRequest("ipu/lanes", { threadId });
    return { lanes, answer };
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
