/** Starts the debug adapter, and fills in what a launch without `launch.json` leaves open. */

import * as path from "node:path";
import * as vscode from "vscode";
import { chooseCase, requireProgram } from "./programs";
import type { Server } from "./server";
import { provideStaleSources } from "./stale-sources";
import { command, reporting } from "./ui";

const PYTEST_FILE = /^test_|_test\.py$/;

export function provideDebugging(server: Server): vscode.Disposable {
  async function launch(given: unknown, noDebug: boolean) {
    const program = requireProgram(given);
    const configuration = launchOf(program, await chooseCase(server, program));
    const folder = vscode.workspace.getWorkspaceFolder(program);
    await vscode.debug.startDebugging(folder, configuration, { noDebug });
  }

  async function resolve(
    folder: vscode.WorkspaceFolder | undefined,
    written: vscode.DebugConfiguration,
  ) {
    await server.toolchain();
    const defaults = {
      cwd: folder?.uri.fsPath,
      internalConsoleOptions: written.noDebug ? "openOnSessionStart" : undefined,
    };
    if (written.request) {
      return { ...defaults, ...written };
    }
    if (vscode.window.activeTextEditor?.document.languageId === "python") {
      return { ...defaults, ...written, ...pythonLaunchOf(requirePythonFile()) };
    }
    const program = requireProgram();
    return { ...defaults, ...written, ...launchOf(program, await chooseCase(server, program)) };
  }

  return vscode.Disposable.from(
    vscode.debug.registerDebugConfigurationProvider("ipu", {
      resolveDebugConfiguration: reporting(resolve),
    }),
    vscode.debug.registerDebugAdapterDescriptorFactory("ipu", {
      async createDebugAdapterDescriptor() {
        const { program, args } = await server.toolchain();
        return new vscode.DebugAdapterExecutable(program, [...args, "dap"]);
      },
    }),
    vscode.debug.registerDebugAdapterTrackerFactory("ipu", {
      createDebugAdapterTracker: () => ({ onDidSendMessage: showConsoleAtExit }),
    }),
    provideStaleSources(),
    command("ipu.run", (given?: unknown) => launch(given, true)),
    command("ipu.debug", (given?: unknown) => launch(given, false)),
    command("ipu.debugPython", debugPython),
    // VS Code abandons a launch if a variable has no value.
    command("ipu.pickCase", async () => (await chooseCase(server, requireProgram())) ?? ""),
  );
}

async function debugPython(): Promise<void> {
  const file = requirePythonFile();
  await vscode.debug.startDebugging(
    vscode.workspace.getWorkspaceFolder(file),
    pythonLaunchOf(file),
  );
}

function requirePythonFile(): vscode.Uri {
  const file = vscode.window.activeTextEditor?.document.uri;
  if (file?.scheme !== "file") {
    throw new Error("Open a saved Python file first.");
  }
  return file;
}

function pythonLaunchOf(file: vscode.Uri): vscode.DebugConfiguration {
  const name = path.basename(file.fsPath);
  const target = PYTEST_FILE.test(name)
    ? { module: "pytest", argv: [file.fsPath] }
    : { script: file.fsPath };
  return { type: "ipu", request: "launch", name, ...target };
}

/** Or else a run that meets no breakpoint would end without a sign of its verdict. */
function showConsoleAtExit({ event }: { event?: string }): void {
  if (event === "exited") {
    void vscode.commands.executeCommand("workbench.panel.repl.view.focus", { preserveFocus: true });
  }
}

export function launchOf(program: vscode.Uri, name?: string): vscode.DebugConfiguration {
  const file = path.basename(program.fsPath);
  return {
    type: "ipu",
    request: "launch",
    name: name ? `${file}: ${name}` : file,
    program: program.fsPath,
    case: name,
  };
}
