/** Starts the debug adapter, and fills in what a launch without `launch.json` leaves open. */

import * as path from "node:path";
import * as vscode from "vscode";
import { chooseCase, requireProgram } from "./programs";
import type { Server } from "./server";
import { command } from "./ui";

export function provideDebugging(server: Server): vscode.Disposable {
  async function launch(given: unknown, noDebug: boolean) {
    const program = requireProgram(given);
    const configuration = launchOf(program, await chooseCase(server, program));
    const folder = vscode.workspace.getWorkspaceFolder(program);
    await vscode.debug.startDebugging(folder, configuration, { noDebug });
  }

  async function resolveDebugConfiguration(
    folder: vscode.WorkspaceFolder | undefined,
    written: vscode.DebugConfiguration,
  ) {
    await server.toolchain();
    const cwd = folder?.uri.fsPath;
    if (written.request) {
      return { cwd, ...written };
    }
    const program = requireProgram();
    try {
      return { cwd, ...written, ...launchOf(program, await chooseCase(server, program)) };
    } catch (error) {
      if (error instanceof vscode.CancellationError) {
        return undefined;
      }
      throw error;
    }
  }

  return vscode.Disposable.from(
    vscode.debug.registerDebugConfigurationProvider("ipu", { resolveDebugConfiguration }),
    vscode.debug.registerDebugAdapterDescriptorFactory("ipu", {
      async createDebugAdapterDescriptor() {
        const { program, args } = await server.toolchain();
        return new vscode.DebugAdapterExecutable(program, [...args, "dap"]);
      },
    }),
    command("ipu.run", (given?: unknown) => launch(given, true)),
    command("ipu.debug", (given?: unknown) => launch(given, false)),
    command("ipu.pickCase", () => chooseCase(server, requireProgram())),
  );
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
