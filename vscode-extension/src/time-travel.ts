/** The moves that the debug adapter adds to DAP. */

import * as vscode from "vscode";
import { command } from "./ui";

/** What the menus of the Variables and Watch views, and of a lane, pass to their command. */
interface Clicked {
  readonly expression?: string;
  readonly variable?: { readonly name: string; readonly evaluateName?: string };
}

const WRITE = {
  prompt: "Run back to the bundle that last wrote a register, a lane or an address",
  placeHolder: "lr3, r_acc[5] or xmem[0x8000]",
};
const CYCLE = { prompt: "Run forwards or backwards to a cycle", placeHolder: "1000 or cycle - 50" };

export function provideTimeTravel(): vscode.Disposable {
  return vscode.Disposable.from(
    command("ipu.goToWrite", ({ expression, variable }: Clicked = {}) =>
      travel("ipu/goToWrite", WRITE, expression ?? variable?.evaluateName ?? variable?.name),
    ),
    command("ipu.goToCycle", () => travel("ipu/goToCycle", CYCLE)),
    command("ipu.goToMismatch", () => {
      const { session, threadId } = requireFrame();
      return session.customRequest("ipu/goToMismatch", { threadId });
    }),
  );
}

async function travel(request: string, question: vscode.InputBoxOptions, given?: string) {
  const { session, threadId } = requireFrame();
  const expression = given ?? (await vscode.window.showInputBox(question));
  if (expression) {
    await session.customRequest(request, { expression, threadId });
  }
}

/** The one selected in the Call Stack view, where each tile of a graph is a thread. */
export function focusedFrame(): vscode.DebugStackFrame | undefined {
  const item = vscode.debug.activeStackItem;
  return item instanceof vscode.DebugStackFrame && item.session.type === "ipu" ? item : undefined;
}

function requireFrame(): vscode.DebugStackFrame {
  const frame = focusedFrame();
  if (!frame) {
    throw new Error("Stop a program in the IPU debugger first.");
  }
  return frame;
}
