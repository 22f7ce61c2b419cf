/** A read-only view of a file after Jinja, whose selection follows the source's both ways. */

import * as vscode from "vscode";
import type { Location } from "vscode-languageclient/node";
import { EXPANDED, requireSource, sourceOf } from "./programs";
import { EXPANSION, type Mapping } from "./protocol";
import type { Server } from "./server";
import { asRange, command, keyOf } from "./ui";

export function provideExpansions(server: Server): vscode.Disposable {
  const mappings = new Map<string, readonly Mapping[]>();
  const changed = new vscode.EventEmitter<vscode.Uri>();
  const highlight = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("editor.wordHighlightStrongBackground"),
    overviewRulerColor: new vscode.ThemeColor("editorOverviewRuler.rangeHighlightForeground"),
  });

  async function provideTextDocumentContent(view: vscode.Uri): Promise<string> {
    // After a reload, the view may be restored while its source's tab is still unopened.
    const source = await vscode.workspace.openTextDocument(sourceOf(view));
    const expansion = await server.request(EXPANSION, { textDocument: { uri: keyOf(source.uri) } });
    mappings.set(keyOf(view), expansion.mappings);
    return expansion.text;
  }

  function follow(leader = vscode.window.activeTextEditor) {
    // Only the editor with the focus leads, or the two would chase each other.
    if (leader !== vscode.window.activeTextEditor) {
      return;
    }
    for (const editor of vscode.window.visibleTextEditors) {
      const ranges = leader ? counterparts(leader, editor.document.uri, mappings) : [];
      editor.setDecorations(highlight, ranges);
      if (ranges[0]) {
        editor.selection = new vscode.Selection(ranges[0].start, ranges[0].end);
        editor.revealRange(ranges[0], vscode.TextEditorRevealType.InCenterIfOutsideViewport);
      }
    }
  }

  return vscode.Disposable.from(
    highlight,
    vscode.workspace.registerTextDocumentContentProvider(EXPANDED, {
      onDidChange: changed.event,
      provideTextDocumentContent,
    }),
    server.onDidAnalyse(({ uri }) => {
      const view = viewOf(vscode.Uri.parse(uri));
      if (mappings.has(keyOf(view))) {
        changed.fire(view);
      }
    }),
    vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => follow(textEditor)),
    vscode.window.onDidChangeActiveTextEditor(() => follow()),
    vscode.window.onDidChangeVisibleTextEditors(() => follow()),
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      if (document.uri.scheme === EXPANDED) {
        follow();
      }
    }),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => mappings.delete(keyOf(uri))),
    command("ipu.showExpansion", async (given?: unknown) => {
      const view = viewOf(requireSource(given));
      const viewColumn = vscode.ViewColumn.Beside;
      await vscode.window.showTextDocument(view, { viewColumn, preserveFocus: true });
    }),
  );
}

function viewOf(source: vscode.Uri): vscode.Uri {
  const path = `${source.path.replace(/(\.asm)?(\.j2)?$/, "")}.expanded.asm`;
  return vscode.Uri.from({ scheme: EXPANDED, path, query: keyOf(source) });
}

/** What the lines selected in `leader` correspond to in another document, the nearest first. */
function counterparts(
  leader: vscode.TextEditor,
  other: vscode.Uri,
  mappings: ReadonlyMap<string, readonly Mapping[]>,
): vscode.Range[] {
  const { start, end, isEmpty } = leader.selection;
  const last = !isEmpty && end.character === 0 ? end.line - 1 : end.line;
  const selected = (range: Mapping["expanded"]) =>
    range.start.line <= last && start.line <= range.end.line;
  const placesIn = (uri: vscode.Uri, { source, callers }: Mapping): Location[] =>
    [source, ...callers].filter((place) => keyOf(place.uri) === keyOf(uri));

  const toView = (mappings.get(keyOf(other)) ?? [])
    .filter((mapping) => placesIn(leader.document.uri, mapping).some((p) => selected(p.range)))
    .map((mapping) => mapping.expanded);
  const toSource = (mappings.get(keyOf(leader.document.uri)) ?? [])
    .filter((mapping) => selected(mapping.expanded))
    .flatMap((mapping) => placesIn(other, mapping).map((place) => place.range));
  return [...toView, ...toSource].map(asRange);
}
