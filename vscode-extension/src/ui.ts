/** Commands and messages, made the same way throughout the extension. */

import * as vscode from "vscode";
import type { Range } from "vscode-languageclient/node";
import { messageOf } from "./process";

/** The ids of commands, by the label of their button. */
export type Remedies = Readonly<Record<string, string>>;

/** An error whose notification has buttons. */
export class RemediableError extends Error {
  constructor(
    message: string,
    readonly remedies: Remedies,
  ) {
    super(message);
  }
}

/** Shows a notification, and runs the command of the button that is clicked. */
export async function notify(
  show: (message: string, ...buttons: string[]) => Thenable<string | undefined>,
  message: string,
  remedies: Remedies = {},
): Promise<void> {
  const choice = await show(plain(message), ...Object.keys(remedies));
  const id = choice && remedies[choice];
  if (id) {
    await vscode.commands.executeCommand(id);
  }
}

export function command<A extends unknown[]>(id: string, body: (...args: A) => unknown) {
  return vscode.commands.registerCommand(id, reporting(body));
}

/** The same function, but its failure is shown as a plain message and gives nothing. */
export function reporting<A extends unknown[], R>(body: (...args: A) => R) {
  return async (...args: A): Promise<Awaited<R> | undefined> => {
    try {
      return await body(...args);
    } catch (error) {
      if (!(error instanceof vscode.CancellationError)) {
        const remedies = error instanceof RemediableError ? error.remedies : {};
        void notify(vscode.window.showErrorMessage, messageOf(error), remedies);
      }
      return undefined;
    }
  };
}

export function grouped(count: number): string {
  return count.toLocaleString("en-US");
}

export function counted(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Notifications turn `[a](command:b)` into a link, and may quote a user's file. */
export function plain(text: string): string {
  return text.replaceAll("](", "]\u200b(");
}

/** Runs `work` under a notification with a Cancel button. */
export async function withProgress<T>(
  title: string,
  work: (signal: AbortSignal, report: (step: string) => void) => Promise<T>,
): Promise<T> {
  const location = vscode.ProgressLocation.Notification;
  const options = { title: plain(title), location, cancellable: true };
  return vscode.window.withProgress(options, async (progress, token) => {
    try {
      return await work(signalOf(token), (message) => progress.report({ message }));
    } catch (error) {
      throw token.isCancellationRequested ? new vscode.CancellationError() : error;
    }
  });
}

export function signalOf(token: vscode.CancellationToken): AbortSignal {
  const controller = new AbortController();
  token.onCancellationRequested(() => controller.abort());
  return controller.signal;
}

export function asRange({ start, end }: Range): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}

/** One spelling for a URI: VS Code and Python differ over escapes and drive letters. */
export function keyOf(uri: string | vscode.Uri): string {
  return (typeof uri === "string" ? vscode.Uri.parse(uri) : uri).toString();
}
