/** Which program, and which of its cases, a command is about. */

import * as path from "node:path";
import * as vscode from "vscode";
import { CASES } from "./protocol";
import type { Server } from "./server";
import { keyOf, RemediableError } from "./ui";

/** The scheme of an expanded view, whose query is the URI of its source. */
export const EXPANDED = "ipu-expanded";

const lastChosen = new Map<string, string>();

export function sourceOf(uri: vscode.Uri): vscode.Uri {
  return uri.scheme === EXPANDED ? vscode.Uri.parse(uri.query) : uri;
}

export function activeSource(): vscode.Uri | undefined {
  const document = vscode.window.activeTextEditor?.document;
  return document?.languageId === "ipu" ? sourceOf(document.uri) : undefined;
}

/** The file that a menu passed to its command, or else the one in view. */
export function requireSource(given?: unknown): vscode.Uri {
  const uri = given instanceof vscode.Uri ? sourceOf(given) : activeSource();
  if (!uri) {
    throw new Error("Open an IPU assembly file first.");
  }
  return uri;
}

export function requireProgram(given?: unknown): vscode.Uri {
  const uri = requireSource(given);
  if (uri.scheme !== "file") {
    throw new Error("Save this file before running it.");
  }
  return uri;
}

/** Focuses a kernel of `folder`. Without one, a kernel that is open, or else the workspace's first. */
export async function showKernel(folder?: string): Promise<vscode.Uri> {
  const open = vscode.workspace.textDocuments.find(
    ({ languageId, uri }) => languageId === "ipu" && uri.scheme === "file",
  );
  const pattern = folder ? new vscode.RelativePattern(folder, "**/*.asm") : "**/*.asm";
  const uri =
    (folder ? undefined : open?.uri) ??
    (await vscode.workspace.findFiles(pattern, "**/{.*,site-packages}/**", 1))[0];
  if (!uri) {
    const remedies = { "New Project": "ipu.newProject" };
    throw new RemediableError("This workspace has no .asm file.", remedies);
  }
  await vscode.window.showTextDocument(uri, { preview: false });
  return uri;
}

/** Asks only if there are several. Nothing if there is none; throws if the user backs out. */
export async function chooseCase(server: Server, program: vscode.Uri): Promise<string | undefined> {
  const key = keyOf(program);
  const names = (await server.request(CASES, { uri: key })).map(({ name }) => name);
  if (names.length < 2) {
    return names[0];
  }
  const last = lastChosen.get(key);
  const choices = names
    .map((label, index) => ({ label, description: index === 0 ? "default" : undefined }))
    .sort((a, b) => Number(b.label === last) - Number(a.label === last));
  const placeHolder = `Which case of ${path.basename(program.fsPath)}?`;
  const choice = await vscode.window.showQuickPick(choices, { placeHolder });
  if (!choice) {
    throw new vscode.CancellationError();
  }
  lastChosen.set(key, choice.label);
  return choice.label;
}
