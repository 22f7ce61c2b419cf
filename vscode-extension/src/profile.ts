/** The cycles that `ipu profile` counted, beside the lines that spent them. */

import * as path from "node:path";
import * as vscode from "vscode";
import { jsonOf } from "./process";
import { chooseCase, requireProgram } from "./programs";
import type { Server } from "./server";
import { command, counted, keyOf, plain, withProgress } from "./ui";

interface Profile {
  readonly cycles: number;
  readonly lines: readonly { file: string; line: number; cycles: number }[];
  readonly status: string;
  readonly fault: { readonly message: string } | null;
}

/** Cycles by document, then by line from 0. */
type Counts = Map<string, Map<number, number>>;

export function provideProfiles(server: Server): vscode.Disposable {
  const column = vscode.window.createTextEditorDecorationType({
    rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
    before: { margin: "0 1.5ch 0 0", color: new vscode.ThemeColor("editor.foreground") },
  });
  const summary = vscode.window.createStatusBarItem("ipu.profile", vscode.StatusBarAlignment.Right);
  summary.name = "IPU Profile";
  summary.tooltip = "Hide the cycle counts";
  summary.command = "ipu.clearProfile";
  let counts: Counts = new Map();
  let total = 0;

  function draw() {
    for (const editor of vscode.window.visibleTextEditors) {
      const lines = counts.get(keyOf(editor.document.uri));
      editor.setDecorations(column, lines ? cells(lines, total, editor.document.lineCount) : []);
    }
    void vscode.commands.executeCommand("setContext", "ipu.hasProfile", counts.size > 0);
  }

  function clear() {
    counts = new Map();
    summary.hide();
    draw();
  }

  async function profile(given?: unknown) {
    const program = requireProgram(given);
    await vscode.workspace.saveAll();
    const name = await chooseCase(server, program);
    const toolchain = await server.toolchain();
    const cwd = path.dirname(program.fsPath);
    const args = ["profile", program.fsPath, "--json", ...(name ? [`--case=${name}`] : [])];
    const result = await withProgress(`Profiling ${path.basename(program.fsPath)}`, (signal) =>
      jsonOf<Profile>(toolchain, args, { cwd, signal }),
    );
    counts = countsOf(result, cwd);
    total = result.cycles;
    summary.text = `$(flame) ${counted(total, "cycle")}`;
    summary.show();
    draw();
    if (result.status === "failed") {
      const cause = result.fault?.message ?? "its results are wrong";
      void vscode.window.showWarningMessage(
        plain(`These are the counts of a failed run: ${cause}`),
      );
    }
  }

  return vscode.Disposable.from(
    column,
    summary,
    vscode.window.onDidChangeVisibleTextEditors(draw),
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length && counts.has(keyOf(document.uri))) {
        clear();
      }
    }),
    // A file that is closed may change unseen.
    vscode.workspace.onDidCloseTextDocument(({ uri }) => counts.has(keyOf(uri)) && clear()),
    command("ipu.profile", profile),
    command("ipu.clearProfile", clear),
  );
}

function countsOf(profile: Profile, cwd: string): Counts {
  const counts: Counts = new Map();
  for (const { file, line, cycles } of profile.lines) {
    const key = keyOf(vscode.Uri.file(path.resolve(cwd, file)));
    counts.set(key, (counts.get(key) ?? new Map()).set(line - 1, cycles));
  }
  return counts;
}

/** Every line gets a cell of one width, so that the code stays aligned. */
function cells(lines: Map<number, number>, total: number, lineCount: number) {
  const hottest = Math.max(1, ...lines.values());
  const width = grouped(hottest).length + " 100% ".length + 1;
  return Array.from({ length: lineCount }, (_, line): vscode.DecorationOptions => {
    const cycles = lines.get(line);
    const share = `${Math.round((100 * (cycles ?? 0)) / (total || 1))}%`.padStart(4);
    const text = cycles === undefined ? "" : `${grouped(cycles)} ${share} `;
    const before = {
      contentText: text.padStart(width).replaceAll(" ", "\u00a0"),
      backgroundColor: `rgba(232, 110, 30, ${(0.45 * (cycles ?? 0)) / hottest})`,
      color: cycles === 0 ? new vscode.ThemeColor("disabledForeground") : undefined,
    };
    return { range: new vscode.Range(line, 0, line, 0), renderOptions: { before } };
  });
}

function grouped(count: number): string {
  return count.toLocaleString("en-US");
}
