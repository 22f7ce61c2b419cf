/** The moves that the debug adapter adds to DAP. */

import * as vscode from "vscode";
import { command, plain } from "./ui";

/** What the menus of the Variables and Watch views, and of a lane, pass to their command. */
interface Clicked {
  readonly expression?: string;
  /** Whether the caller shows the answer itself. */
  readonly quiet?: boolean;
  readonly variable?: { readonly name: string; readonly evaluateName?: string };
}

const WRITE = {
  prompt: "Run back to the bundle that last wrote a register, a lane or an address",
  placeHolder: "lr3, r_acc[5] or xmem[0x8000]",
};
const CYCLE = { prompt: "Run forwards or backwards to a cycle", placeHolder: "1000 or cycle - 50" };

/** The thread, and the frame if there is one, that the Call Stack view has selected. */
export interface Focus {
  readonly session: vscode.DebugSession;
  readonly threadId: number;
  readonly frameId?: number;
}

export function provideTimeTravel(): vscode.Disposable {
  /** The session whose next stop answers a question. The debug console may be hidden. */
  let asked: vscode.DebugSession | undefined;

  async function ask(request: string, expression?: string, quiet = false) {
    const { session, threadId, frameId } = requireFocus();
    asked = quiet ? undefined : session;
    try {
      await session.customRequest(request, { expression, threadId, frameId });
    } catch (error) {
      asked = undefined;
      throw error;
    }
  }

  async function travel(request: string, question: vscode.InputBoxOptions, clicked: Clicked = {}) {
    requireFocus();
    const given = clicked.expression ?? clicked.variable?.evaluateName ?? clicked.variable?.name;
    const expression = given ?? (await vscode.window.showInputBox(question));
    if (expression) {
      await ask(request, expression, clicked.quiet);
    }
  }

  function track(session: vscode.DebugSession): vscode.DebugAdapterTracker {
    return {
      onDidSendMessage({ event, body }: { event?: string; body: { text?: string } }) {
        if (event === "stopped" && session === asked) {
          asked = undefined;
          if (body.text) {
            void vscode.window.showInformationMessage(plain(body.text));
          }
        }
      },
    };
  }

  return vscode.Disposable.from(
    command("ipu.goToWrite", (clicked?: Clicked) => travel("ipu/goToWrite", WRITE, clicked)),
    command("ipu.goToCycle", () => travel("ipu/goToCycle", CYCLE)),
    command("ipu.goToMismatch", () => ask("ipu/goToMismatch")),
    vscode.debug.registerDebugAdapterTrackerFactory("ipu", { createDebugAdapterTracker: track }),
    vscode.debug.onDidChangeActiveStackItem(selectThread),
  );
}

/** Each tile of a graph is a thread, whose own row can be selected as well as its frames. */
export function currentFocus(): Focus | undefined {
  const item = vscode.debug.activeStackItem;
  if (item?.session.type !== "ipu") {
    return undefined;
  }
  const frameId = item instanceof vscode.DebugStackFrame ? item.frameId : undefined;
  return { session: item.session, threadId: item.threadId, frameId };
}

function selectThread(): void {
  const focus = currentFocus();
  // The thread may have ended since.
  focus?.session
    .customRequest("ipu/selectThread", { threadId: focus.threadId })
    .then(undefined, () => undefined);
}

function requireFocus(): Focus {
  const focus = currentFocus();
  if (!focus) {
    throw new Error("Stop a program in the IPU debugger first.");
  }
  return focus;
}
