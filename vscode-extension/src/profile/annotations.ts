/** A profile as editor decorations: cycles or precision before the lines, and remarks after. */

import * as path from "node:path";
import * as vscode from "vscode";
import { grouped, keyOf } from "../ui";
import type { Count, Place, Profile, Store } from "./data";

interface Note extends Place {
  readonly summary: string;
  readonly details: string;
}

interface Cell {
  readonly text: string;
  /** From 0 to 1. */
  readonly heat: number;
}

export class Annotations {
  private readonly stores: readonly Store[] | undefined;
  private readonly notes: readonly Note[];

  /** The profile's paths are relative to `cwd`. */
  constructor(
    private readonly profile: Profile,
    private readonly cwd: string,
  ) {
    this.stores = profile.precision?.stores.map((store) => ({ ...store, ...store.calls.at(-1) }));
    this.notes =
      this.stores ?? profile.advice.map((a) => ({ ...a, summary: a.message, details: a.message }));
  }

  covers(uri: vscode.Uri): boolean {
    return this.byLine([...this.profile.lines, ...this.profile.calls], uri).size > 0;
  }

  /** Every line gets a cell of one width, so that the code stays aligned. */
  column({ uri, lineCount }: vscode.TextDocument): vscode.DecorationOptions[] {
    if (!this.covers(uri)) {
      return [];
    }
    const cells = this.stores ? this.ratios(this.stores, uri) : this.counts(uri);
    const width = Math.max(0, ...[...cells.values()].map(({ text }) => text.length));
    return Array.from({ length: lineCount }, (_, line) => {
      const { text = "", heat } = cells.get(line) ?? {};
      const before = {
        contentText: text.padStart(width).replaceAll(" ", "\u00a0"),
        backgroundColor: `rgba(232, 110, 30, ${0.45 * (heat ?? 0)})`,
        color: heat === 0 ? new vscode.ThemeColor("disabledForeground") : undefined,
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

  private counts(uri: vscode.Uri): Map<number, Cell> {
    const { lines, calls } = this.profile;
    const [own, called] = [this.byLine(lines, uri), this.byLine(calls, uri)];
    const counts = [...new Map([...called, ...own])].flatMap(([line, [count]]) =>
      count ? { line, count } : [],
    );
    const hottest = Math.max(1, ...counts.map(({ count }) => count.cycles));
    return new Map(
      counts.map(({ line, count }) => {
        // A call's cycles are also counted in the macro's body.
        const text = own.has(line) ? ` ${this.figures(count)} ` : `(${this.figures(count)})`;
        return [line, { text, heat: count.cycles / hottest }];
      }),
    );
  }

  /** The worst signal-to-noise ratio of each line. Beside the report, its end is out of view. */
  private ratios(stores: readonly Store[], uri: vscode.Uri): Map<number, Cell> {
    return new Map(
      [...this.byLine(stores, uri)].map(([line, found]) => {
        const worst = Math.min(...found.map(({ snr }) => snr ?? Infinity));
        const exact = { text: " exact ", heat: 0 };
        return [line, worst === Infinity ? exact : { text: ` ${worst.toFixed(1)} dB `, heat: 1 }];
      }),
    );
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
