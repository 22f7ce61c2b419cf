/** The status bar item: the server's state, or the revision and size of the file in view. */

import * as vscode from "vscode";
import { offerPort } from "./port";
import { activeSource, requireSource } from "./programs";
import { FREE_REGISTERS, REVISION_EDIT, type Status } from "./protocol";
import type { Server, ServerState } from "./server";
import { asRange, command, counted, keyOf } from "./ui";

type Look = readonly [text: string, tooltip: string, command: string];

const LOOKS: Record<ServerState, Look> = {
  untrusted: ["$(shield) IPU: restricted", "Trust the workspace", "workbench.trust.manage"],
  starting: ["$(loading~spin) IPU", "The language server is starting", "ipu.showLog"],
  running: ["IPU", "The language server is running", "ipu.showLog"],
  missing: ["$(warning) IPU: not installed", "Install ipu-tools", "ipu.offerInstallation"],
  stopped: ["$(error) IPU: stopped", "Restart the language server", "ipu.restartServer"],
};

export function showStatus(server: Server): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("ipu.status", vscode.StatusBarAlignment.Right, 99);
  item.name = "IPU";
  const statuses = new Map<string, Status>();

  function update() {
    const source = activeSource();
    if (!source) {
      item.hide();
      return;
    }
    const status = server.state === "running" ? statuses.get(keyOf(source)) : undefined;
    [item.text, item.tooltip, item.command] = status ? lookOf(status, server) : LOOKS[server.state];
    const failed = server.state === "missing" || server.state === "stopped";
    item.backgroundColor = failed
      ? new vscode.ThemeColor("statusBarItem.warningBackground")
      : undefined;
    item.show();
  }

  update();
  return vscode.Disposable.from(
    item,
    vscode.window.onDidChangeActiveTextEditor(update),
    // Choosing another language for a file opens it again.
    vscode.workspace.onDidOpenTextDocument(update),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => statuses.delete(keyOf(uri))),
    server.onDidChangeState(update),
    server.onDidAnalyse((status) => {
      statuses.set(keyOf(status.uri), status);
      update();
    }),
    command("ipu.changeRevision", async () => {
      await server.toolchain();
      const status = statuses.get(keyOf(requireSource()));
      if (!status) {
        throw new Error("The language server has not read this file.");
      }
      await changeRevision(server, status);
    }),
    command("ipu.showFreeRegisters", async () => {
      const textDocument = { uri: keyOf(requireSource()) };
      const { lr, cr } = await server.request(FREE_REGISTERS, { textDocument });
      const listed = (names: string[]) => names.join(", ") || "none";
      void vscode.window.showInformationMessage(
        `Free LRs: ${listed(lr)}. Free CRs: ${listed(cr)}.`,
      );
    }),
  );
}

function lookOf(status: Status, { found }: Server): Look {
  const size = counted(status.bundles, "bundle");
  const tooltip = [
    `Revision ${status.isa}, ${why(status)}. Click to change it.`,
    `ipu-tools ${found?.version}, from ${found?.origin}`,
  ];
  return [`IPU ${status.isa} · ${size}`, tooltip.join("\n"), "ipu.changeRevision"];
}

function why({ reason }: Status): string {
  return reason === "detected" ? reason : `from ${reason}`;
}

async function changeRevision(server: Server, status: Status): Promise<void> {
  const choices = status.revisions.toSorted().map((label) => ({
    label,
    description: label === status.isa ? `current, ${why(status)}` : undefined,
  }));
  const uri = status.program ?? status.uri;
  const file = status.program
    ? vscode.workspace.asRelativePath(vscode.Uri.parse(uri))
    : "this file";
  const placeHolder = `Select the ISA revision of ${file}`;
  const choice = await vscode.window.showQuickPick(choices, { placeHolder });
  if (!choice) {
    return;
  }
  if (await offerPort(server, uri, choice.label)) {
    return;
  }
  const edits = await server.request(REVISION_EDIT, { textDocument: { uri }, isa: choice.label });
  const change = new vscode.WorkspaceEdit();
  for (const { range, newText } of edits) {
    change.replace(vscode.Uri.parse(uri), asRange(range), newText);
  }
  await vscode.workspace.applyEdit(change);
  if (status.program) {
    await vscode.window.showTextDocument(vscode.Uri.parse(uri));
  }
}
