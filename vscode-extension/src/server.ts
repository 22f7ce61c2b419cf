import * as vscode from "vscode";
import {
  LanguageClient,
  type RequestParam,
  type RequestType,
  RevealOutputChannelOn,
  State,
} from "vscode-languageclient/node";
import type { Toolchain } from "./discovery";
import { messageOf } from "./process";
import { STATUS, type Status } from "./protocol";
import type { Tools } from "./tools";
import { RemediableError } from "./ui";

export type ServerState = "untrusted" | "starting" | "running" | "missing" | "stopped";

/** The language server's process. All others start from its toolchain, so trust is checked here. */
export class Server {
  private readonly stateChanged = new vscode.EventEmitter<ServerState>();
  private readonly analysed = new vscode.EventEmitter<Status>();
  readonly onDidChangeState = this.stateChanged.event;
  readonly onDidAnalyse = this.analysed.event;
  state: ServerState = "starting";
  found: Toolchain | undefined;
  private client: LanguageClient | undefined;
  private settled = Promise.resolve();

  constructor(
    private readonly tools: Tools,
    private readonly log: vscode.LogOutputChannel,
  ) {}

  restart(): Promise<void> {
    this.settled = this.settled
      .then(() => this.stop())
      .then(() => this.start())
      .catch((error) => {
        this.log.error(`The language server did not start: ${messageOf(error)}`);
        this.enter("stopped");
      });
    return this.settled;
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    // A client that has crashed refuses to stop, and one that hangs is killed.
    await client?.dispose().catch((error) => this.log.debug(messageOf(error)));
  }

  async toolchain(): Promise<Toolchain> {
    await this.settled;
    if (!this.found) {
      throw this.unavailable();
    }
    return this.found;
  }

  async request<P, R>(type: RequestType<P, R, void>, params: RequestParam<P>): Promise<R> {
    await this.settled;
    if (!this.client || this.state === "stopped") {
      throw this.unavailable();
    }
    return this.client.sendRequest(type, params);
  }

  private async start(): Promise<void> {
    if (!vscode.workspace.isTrusted) {
      this.enter("untrusted");
      return;
    }
    this.enter("starting");
    this.found = await this.tools.find();
    if (!this.found) {
      this.enter("missing");
      return;
    }
    const client = clientFor(this.found, this.log);
    this.client = client;
    client.onNotification(STATUS, (status) => this.analysed.fire(status));
    client.onDidChangeState(({ newState }) => {
      if (this.client === client) {
        const alive = newState === State.Running ? "running" : "starting";
        this.enter([State.Running, State.Starting].includes(newState) ? alive : "stopped");
      }
    });
    await client.start();
  }

  private enter(state: ServerState): void {
    this.state = state;
    this.stateChanged.fire(state);
  }

  private unavailable(): Error {
    if (this.state === "missing") {
      return this.tools.notFound();
    }
    if (this.state === "untrusted") {
      const message = "IPU tools do not run in Restricted Mode. Trust this workspace first.";
      return new RemediableError(message, { "Manage Trust": "workbench.trust.manage" });
    }
    const remedies = { Restart: "ipu.restartServer", "Show Log": "ipu.showLog" };
    return new RemediableError("The IPU language server has stopped.", remedies);
  }
}

function clientFor({ program, args }: Toolchain, log: vscode.LogOutputChannel): LanguageClient {
  return new LanguageClient(
    "ipu",
    "IPU",
    { command: program, args: [...args, "lsp"] },
    {
      documentSelector: [
        { scheme: "file", language: "ipu" },
        { scheme: "untitled", language: "ipu" },
        { scheme: "file", pattern: "**/{ipu,kernel}.toml" },
      ],
      initializationOptions: () => ({ ipu: vscode.workspace.getConfiguration("ipu") }),
      synchronize: { configurationSection: "ipu" },
      outputChannel: log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
    },
  );
}
