/** New Project, which runs `ipu new` and opens the result. */

import { readdir } from "node:fs/promises";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { outputOf } from "./process";
import { showKernel } from "./programs";
import type { Server } from "./server";
import { command, withProgress } from "./ui";

/** Opening a folder restarts the extension, so this key of the global state names the project. */
const JUST_CREATED = "justCreated";

export function provideNewProject(server: Server, state: vscode.Memento): vscode.Disposable {
  async function create() {
    const toolchain = await server.toolchain();
    const folder = await chooseFolder();
    await withProgress(`Creating ${path.basename(folder)}`, (signal) =>
      outputOf(toolchain, ["new", folder], { signal }),
    );
    const uri = vscode.Uri.file(folder);
    if (vscode.workspace.getWorkspaceFolder(uri)) {
      await showKernel(folder);
      return;
    }
    await state.update(JUST_CREATED, uri.fsPath);
    const forceNewWindow = openFolders().length > 0;
    await vscode.commands.executeCommand("vscode.openFolder", uri, { forceNewWindow });
  }

  const created = state.get<string>(JUST_CREATED);
  if (created && openFolders().includes(created)) {
    void state.update(JUST_CREATED, undefined);
    void showKernel(created);
  }
  return command("ipu.newProject", create);
}

async function chooseFolder(): Promise<string> {
  const [open] = openFolders();
  if (open && (await isVacant(open))) {
    const here = { label: "This folder", description: open };
    const choices = [here, { label: "Another folder" }];
    const placeHolder = "Where should the project be created?";
    if (answered(await vscode.window.showQuickPick(choices, { placeHolder })) === here) {
      return open;
    }
  }
  const parents = await vscode.window.showOpenDialog({
    title: "Select the folder to create the project in",
    openLabel: "Select",
    defaultUri: vscode.Uri.file(open ? path.dirname(open) : homedir()),
    canSelectFiles: false,
    canSelectFolders: true,
  });
  const parent = answered(parents?.[0]).fsPath;
  const name = await vscode.window.showInputBox({
    prompt: "The name of the project and its folder",
    value: "my_kernel",
    ignoreFocusOut: true,
    validateInput: (text) => nameProblem(parent, text.trim()),
  });
  return path.join(parent, answered(name).trim());
}

async function nameProblem(parent: string, name: string): Promise<string | undefined> {
  if (/^\.*$|[\\/]/.test(name)) {
    return "Enter a folder name, without slashes.";
  }
  const vacant = await isVacant(path.join(parent, name));
  return vacant ? undefined : "That folder is not empty. Choose another name.";
}

/** `ipu new` accepts a folder that is absent, or has only hidden files. */
async function isVacant(folder: string): Promise<boolean> {
  const entries = await readdir(folder).catch(() => []);
  return entries.every((name) => name.startsWith("."));
}

function openFolders(): string[] {
  return (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.fsPath);
}

function answered<T>(answer: T | undefined): T {
  if (answer === undefined) {
    throw new vscode.CancellationError();
  }
  return answer;
}
