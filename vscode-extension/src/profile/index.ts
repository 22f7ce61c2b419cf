/** The profiling commands, which annotate the source and open the full report. */

import * as path from "node:path";
import * as vscode from "vscode";
import { chooseCase, requireProgram } from "../programs";
import type { Server } from "../server";
import { command, counted, plain, withProgress } from "../ui";
import { Annotations } from "./annotations";
import { type Profile, runProfiler } from "./data";
import { ReportPanel } from "./report";

export function provideProfiles(server: Server): vscode.Disposable {
  const column = vscode.window.createTextEditorDecorationType({
    rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
    before: { margin: "0 1.5ch 0 0", color: new vscode.ThemeColor("editor.foreground") },
  });
  const remark = vscode.window.createTextEditorDecorationType({
    after: { margin: "0 0 0 2ch", color: new vscode.ThemeColor("editorInfo.foreground") },
  });
  const summary = vscode.window.createStatusBarItem("ipu.profile", vscode.StatusBarAlignment.Right);
  summary.name = "IPU Profile";
  summary.command = "ipu.clearProfile";
  const report = new ReportPanel();
  let annotations: Annotations | undefined;

  function draw() {
    for (const editor of vscode.window.visibleTextEditors) {
      editor.setDecorations(column, annotations?.column(editor.document) ?? []);
      editor.setDecorations(remark, annotations?.remarks(editor.document) ?? []);
    }
    void vscode.commands.executeCommand("setContext", "ipu.hasProfile", Boolean(annotations));
  }

  function clear() {
    annotations = undefined;
    summary.hide();
    draw();
  }

  async function measure(given: unknown, ...flags: string[]) {
    const program = requireProgram(given);
    await vscode.workspace.saveAll();
    const name = await chooseCase(server, program);
    const toolchain = await server.toolchain();
    const { dir: cwd, base: file } = path.parse(program.fsPath);
    const args = [program.fsPath, ...flags, ...(name ? [`--case=${name}`] : [])];
    const { profile, html } = await withProgress(`Profiling ${file}`, (signal) =>
      runProfiler(toolchain, args, { cwd, signal }),
    );
    annotations = new Annotations(profile, cwd);
    summary.text = `$(flame) ${counted(profile.cycles, "cycle")} · ${adviceOf(profile)}`;
    const reason = profile.no_advice ? `No advice: ${profile.no_advice}.\n` : "";
    summary.tooltip = `${reason}Click to hide the cycle counts.`;
    summary.show();
    draw();
    report.show(`Profile of ${file}`, html);
    for (const warning of warningsOf(profile)) {
      void vscode.window.showWarningMessage(plain(warning));
    }
  }

  return vscode.Disposable.from(
    column,
    remark,
    summary,
    report,
    vscode.window.onDidChangeVisibleTextEditors(draw),
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length && annotations?.covers(document.uri)) {
        clear();
      }
    }),
    // A file that is closed may change unseen.
    vscode.workspace.onDidCloseTextDocument(({ uri }) => annotations?.covers(uri) && clear()),
    command("ipu.profile", (given?: unknown) => measure(given)),
    command("ipu.profilePrecision", (given?: unknown) => measure(given, "--precision")),
    command("ipu.clearProfile", clear),
  );
}

function adviceOf({ advice, merges, no_advice }: Profile): string {
  return no_advice ? "no advice" : counted(advice.length || merges.length, "suggestion");
}

function warningsOf({ warnings, status, fault }: Profile): string[] {
  const cause = fault?.message ?? "its results are wrong";
  const failure = status === "failed" ? [`These are the counts of a failed run: ${cause}`] : [];
  return [...warnings.map((warning) => `Profile: ${warning}`), ...failure];
}
