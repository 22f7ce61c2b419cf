/** The offer to port a file when its revision is changed, as one edit with a preview. */

import * as vscode from "vscode";
import { PORT_EDIT, type Port } from "./protocol";
import type { Server } from "./server";
import { asRange, counted } from "./ui";

/** Returns false if only the revision comment is to change. */
export async function offerPort(server: Server, uri: string, isa: string): Promise<boolean> {
  const port = await server.request(PORT_EDIT, { textDocument: { uri }, isa });
  if (!port) {
    return false;
  }
  const files = Object.keys(port.edit.changes ?? {}).length;
  const open = port.notes.filter((note) => note.severity === "error").length;
  const rewrite = {
    label: `Port to ${isa}`,
    description: open ? `${counted(open, "place")} to decide` : undefined,
    detail: files ? `Preview the changes to ${counted(files, "file")}` : "Show what prevents it",
  };
  const comment = { label: "Only name the revision", detail: "Leave the instructions as they are" };
  const choice = await vscode.window.showQuickPick([rewrite, comment]);
  if (choice === rewrite) {
    void showNotes(port);
    await vscode.workspace.applyEdit(previewed(port, uri, rewrite.label), { isRefactoring: true });
  }
  return choice !== comment;
}

function previewed({ edit }: Port, program: string, label: string): vscode.WorkspaceEdit {
  const change = new vscode.WorkspaceEdit();
  const metadata = { label, needsConfirmation: false };
  for (const [uri, edits] of Object.entries(edit.changes ?? {})) {
    for (const { range, newText } of edits) {
      change.replace(vscode.Uri.parse(uri), asRange(range), newText, metadata);
    }
  }
  // An edit that needs confirmation opens the preview, but starts unticked. So it is an empty one.
  const start = new vscode.Position(0, 0);
  change.insert(vscode.Uri.parse(program), start, "", { label, needsConfirmation: true });
  return change;
}

async function showNotes({ notes }: Port): Promise<void> {
  if (notes.length === 0) {
    return;
  }
  const summary = `The port has ${counted(notes.length, "note")}. Only "ipu port" runs the cases.`;
  if (!(await vscode.window.showWarningMessage(summary, "Show Notes"))) {
    return;
  }
  const lines = notes.map(({ location, severity, message }) => {
    const file = vscode.workspace.asRelativePath(vscode.Uri.parse(location.uri));
    return `${file}:${location.range.start.line + 1}: ${severity}: ${message}\n`;
  });
  const document = await vscode.workspace.openTextDocument({ content: lines.join("") });
  await vscode.window.showTextDocument(document, vscode.ViewColumn.Beside);
}
