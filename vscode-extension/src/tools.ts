import * as path from "node:path";
import * as vscode from "vscode";
import { type Candidate, candidates, SETTING, search, type Toolchain } from "./discovery";
import { PrivateEnvironment } from "./installer";
import { messageOf } from "./process";
import { notify, RemediableError, type Remedies, withProgress } from "./ui";

/** The part of the Python extension's API that is used here. */
interface PythonApi {
  readonly environments: {
    getActiveEnvironmentPath(folder?: vscode.Uri): { path: string };
    onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
  };
}

const DIAGNOSIS: Remedies = { Settings: "ipu.openSettings", "Show Log": "ipu.showLog" };

/** Finds ipu-tools for this window, or installs it, and tells the user what went wrong. */
export class Tools {
  private readonly changed = new vscode.EventEmitter<void>();
  /** A new search could give another result. */
  readonly onDidChange = this.changed.event;
  private readonly own: PrivateEnvironment;
  private python: Promise<PythonApi | undefined> | undefined;
  private installation: Promise<void> | undefined;
  private tried: readonly string[] = [];

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {
    const folder = path.join(context.globalStorageUri.fsPath, "environment");
    this.own = new PrivateEnvironment(folder, context.asAbsolutePath("dist"));
    context.subscriptions.push(
      vscode.workspace.onDidGrantWorkspaceTrust(() => this.changed.fire()),
      vscode.workspace.onDidChangeWorkspaceFolders(() => this.changed.fire()),
      vscode.workspace.onDidChangeConfiguration((event) => {
        if (event.affectsConfiguration("ipu.python")) {
          this.changed.fire();
        }
      }),
    );
  }

  async find(): Promise<Toolchain | undefined> {
    const own = await this.own.candidate();
    const { found, tried } = await search([...(await this.candidates()), ...(own ? [own] : [])]);
    this.tried = tried;
    this.extendTerminalPath(Boolean(own));
    for (const line of tried) {
      this.log.info(`Tried ${line}`);
    }
    if (!found) {
      void this.offerInstallation();
      return undefined;
    }
    this.log.info(`Using ipu-tools ${found.version} from ${found.origin}: ${found.program}`);
    if (pythonSetting() && found.origin !== SETTING) {
      void warn(`Using ipu-tools from ${found.origin}. Tried ${tried[0]}.`);
    }
    if (found.origin === own?.origin && (await this.own.state()) === "outdated") {
      await this.installOnce("Updating ipu-tools");
    }
    return found;
  }

  async install(): Promise<void> {
    if (!vscode.workspace.isTrusted) {
      throw new Error("Trust this workspace before installing ipu-tools.");
    }
    await this.installOnce("Installing ipu-tools");
    if ((await this.own.state()) === "current") {
      this.changed.fire();
      const message = "ipu-tools is installed. New terminals have the ipu command.";
      const next = { "New Project": "ipu.newProject", "Getting Started": "ipu.gettingStarted" };
      void notify(vscode.window.showInformationMessage, message, next);
    }
  }

  async offerInstallation(): Promise<void> {
    const { message, remedies } = this.notFound();
    await warn(message, remedies);
  }

  notFound(): RemediableError {
    const message =
      "ipu-tools was not found. Install this extension's copy (pip downloads its dependencies), " +
      `or set ipu.python to a Python that has it. Tried ${this.tried.join("; ")}.`;
    return new RemediableError(message, { Install: "ipu.install", ...DIAGNOSIS });
  }

  /** The folder goes last, so that an environment that the user activates keeps its own `ipu`. */
  private extendTerminalPath(installed: boolean): void {
    const variables = this.context.environmentVariableCollection;
    if (!installed) {
      variables.clear();
      return;
    }
    variables.description = "Adds the `ipu` command";
    // A login shell's profile may reset PATH; shell integration runs after it.
    const when = { applyAtProcessCreation: true, applyAtShellIntegration: true };
    variables.append("PATH", path.delimiter + this.own.commands, when);
  }

  private installOnce(title: string): Promise<void> {
    this.installation ??= withProgress(title, async (signal, report) => {
      const pythons = (await this.candidates()).filter((choice) => choice.kind === "python");
      const onOutput = (text: string) => this.log.info(text.trimEnd());
      const programs = pythons.flatMap((choice) => choice.program ?? []);
      await this.own.install(programs, report, { signal, onOutput });
    })
      .catch((error) => {
        if (!(error instanceof vscode.CancellationError)) {
          const message = `ipu-tools could not be installed: ${messageOf(error)}`;
          this.log.error(message);
          void warn(message, { "Try Again": "ipu.install" });
        }
      })
      .finally(() => {
        this.installation = undefined;
      });
    return this.installation;
  }

  private async candidates(): Promise<Candidate[]> {
    const folders = (vscode.workspace.workspaceFolders ?? []).map((folder) => folder.uri);
    this.python ??= this.followPythonExtension();
    const selected = (await this.python)?.environments.getActiveEnvironmentPath(folders[0]).path;
    return candidates({
      setting: pythonSetting(),
      selectedPython: selected,
      folders: folders.map((folder) => folder.fsPath),
    });
  }

  private async followPythonExtension(): Promise<PythonApi | undefined> {
    try {
      const api = await vscode.extensions.getExtension<PythonApi>("ms-python.python")?.activate();
      const listen = api?.environments.onDidChangeActiveEnvironmentPath;
      listen?.(() => this.changed.fire(), undefined, this.context.subscriptions);
      return api;
    } catch (error) {
      this.log.warn(`The Python extension did not start: ${messageOf(error)}`);
      return undefined;
    }
  }
}

function warn(message: string, remedies: Remedies = {}): Promise<void> {
  return notify(vscode.window.showWarningMessage, message, { ...remedies, ...DIAGNOSIS });
}

function pythonSetting(): string {
  const value = vscode.workspace.getConfiguration("ipu").get("python");
  return typeof value === "string" ? value.trim() : "";
}
