/** A profile as editor decorations: counts before the lines, and advice and precision after. */

import * as path from "node:path";
import * as vscode from "vscode";
import { grouped, keyOf } from "../ui";
import type { Count, Place, Profile } from "./data";

interface Note extends Place {
  readonly summary: string;
  readonly details: string;
}

export class Annotations {
  private readonly notes: readonly Note[];

  /** The profile's paths are relative to `cwd`. */
  constructor(
    private readonly profile: Profile,
    private readonly cwd: string,
  ) {
    const stores = profile.precision?.stores.map((store) => ({ ...store, ...store.calls.at(-1) }));
    this.notes =
      stores ?? profile.advice.map((a) => ({ ...a, summary: a.message, details: a.message }));
  }

  covers(uri: vscode.Uri): boolean {
    return this.byLine([...this.profile.lines, ...this.profile.calls], uri).size > 0;
  }

  /** Every line gets a cell of one width, so that the code stays aligned. */
  counts({ uri, lineCount }: vscode.TextDocument): vscode.DecorationOptions[] {
    if (!this.covers(uri)) {
      return [];
    }
    const lines = this.byLine(this.profile.lines, uri);
    const calls = this.byLine(this.profile.calls, uri);
    const cells = Array.from({ length: lineCount }, (_, line) => {
      const [own] = lines.get(line) ?? [];
      const [call] = calls.get(line) ?? [];
      // A call's cycles are also counted in the macro's body.
      const text = own ? ` ${this.figures(own)} ` : call ? `(${this.figures(call)})` : "";
      return { text, cycles: (own ?? call)?.cycles };
    });
    const hottest = cells.reduce((most, { cycles = 0 }) => Math.max(most, cycles), 1);
    const width = grouped(hottest).length + "( 100%)".length;
    return cells.map(({ text, cycles }, line) => {
      const before = {
        contentText: text.padStart(width).replaceAll(" ", "\u00a0"),
        backgroundColor: `rgba(232, 110, 30, ${(0.45 * (cycles ?? 0)) / hottest})`,
        color: cycles === 0 ? new vscode.ThemeColor("disabledForeground") : undefined,
      };
      return { range: new vscode.Range(line, 0, line, 0), renderOptions: { before } };
    });
  }

  /** A line in a template's loop can have many notes. The first is shown, and the hover has all. */
  remarks(document: vscode.TextDocument): vscode.DecorationOptions[] {
    return [...this.byLine(this.notes, document.uri)].map(([line, notes]) => {
      const more = notes.length > 1 ? ` (and ${notes.length - 1} more)` : "";
      return {
        range: document.validateRange(new vscode.Range(line, 0, line, Number.MAX_SAFE_INTEGER)),
        hoverMessage: notes.map(({ details }) => new vscode.MarkdownString().appendText(details)),
        renderOptions: { after: { contentText: notes[0]?.summary + more } },
      };
    });
  }

  private figures({ cycles }: Count): string {
    const share = Math.round((100 * cycles) / (this.profile.cycles || 1));
    return `${grouped(cycles)} ${String(share).padStart(3)}%`;
  }

  /** The items in one document, by line from 0. */
  private byLine<T extends Place>(items: readonly T[], uri: vscode.Uri): Map<number, T[]> {
    const found = new Map<number, T[]>();
    for (const item of items) {
      const { file, line } = item;
      if (file && line && keyOf(vscode.Uri.file(path.resolve(this.cwd, file))) === keyOf(uri)) {
        found.set(line - 1, [...(found.get(line - 1) ?? []), item]);
      }
    }
    return found;
  }
}
