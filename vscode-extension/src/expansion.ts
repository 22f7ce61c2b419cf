/** Read-only views of a file, expanded or optimized, whose selection follows the source's. */

import * as vscode from "vscode";
import type { Location } from "vscode-languageclient/node";
import { EXPANDED, requireSource, sourceOf } from "./programs";
import { EXPANSION, type Expansion, type Mapping, OPTIMIZED } from "./protocol";
import type { Server } from "./server";
import { asRange, command, keyOf } from "./ui";

type Kind = "expanded" | "optimized";

export function provideExpansions(server: Server): vscode.Disposable {
  const mappings = new Map<string, readonly Mapping[]>();
  const changed = new vscode.EventEmitter<vscode.Uri>();
  const highlight = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("editor.wordHighlightStrongBackground"),
    overviewRulerColor: new vscode.ThemeColor("editorOverviewRuler.rangeHighlightForeground"),
  });

  async function provideTextDocumentContent(view: vscode.Uri): Promise<string> {
    // The server reads a source whose tab is closed from the disk, and says when that changes.
    const request = view.path.endsWith(".optimized.asm") ? OPTIMIZED : EXPANSION;
    const textDocument = { uri: keyOf(sourceOf(view)) };
    const expansion: Expansion | null = await server.request(request, { textDocument });
    mappings.set(keyOf(view), expansion?.mappings ?? []);
    return expansion?.text ?? "# The source is no longer there.\n";
  }

  function refresh(isStale: (source: vscode.Uri) => boolean) {
    for (const { uri } of vscode.workspace.textDocuments) {
      if (uri.scheme === EXPANDED && isStale(sourceOf(uri))) {
        changed.fire(uri);
      }
    }
  }

  async function show(kind: Kind, given?: unknown) {
    // A code lens passes its file as text.
    const source = requireSource(typeof given === "string" ? vscode.Uri.parse(given) : given);
    await server.toolchain();
    const viewColumn = vscode.ViewColumn.Beside;
    const options = { viewColumn, preserveFocus: true, preview: false };
    await vscode.window.showTextDocument(viewOf(source, kind), options);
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
    server.onDidAnalyse(({ uri }) => refresh((source) => keyOf(source) === keyOf(uri))),
    server.onDidChangeState((state) => refresh(() => state === "running")),
    vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => follow(textEditor)),
    vscode.window.onDidChangeActiveTextEditor(() => follow()),
    vscode.window.onDidChangeVisibleTextEditors(() => follow()),
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      if (document.uri.scheme === EXPANDED) {
        follow();
      }
    }),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => mappings.delete(keyOf(uri))),
    command("ipu.showExpansion", (given?: unknown) => show("expanded", given)),
    command("ipu.showOptimized", (given?: unknown) =>
      vscode.window.withProgress(
        { location: vscode.ProgressLocation.Window, title: "Optimizing" },
        () => show("optimized", given),
      ),
    ),
  );
}

function viewOf(source: vscode.Uri, kind: Kind): vscode.Uri {
  const path = `${source.path.replace(/(\.asm)?(\.j2)?$/, "")}.${kind}.asm`;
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
