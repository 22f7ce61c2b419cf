/** The profiler's HTML report, in a tab beside the source. */

import * as vscode from "vscode";

/** The page follows the system's theme, which need not be VS Code's. */
const THEME = `<style>
:root { color-scheme: light; }
:root:has(.vscode-dark, .vscode-high-contrast:not(.vscode-high-contrast-light)) {
  color-scheme: dark;
}
</style>`;

export class ReportPanel {
  private panel: vscode.WebviewPanel | undefined;

  show(title: string, html: string): void {
    this.panel ??= this.create(title);
    this.panel.title = title;
    this.panel.webview.html = html.replace("</head>", `${THEME}</head>`);
    this.panel.reveal(undefined, true);
  }

  dispose(): void {
    this.panel?.dispose();
  }

  private create(title: string): vscode.WebviewPanel {
    const place = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    const options = { enableFindWidget: true, localResourceRoots: [] };
    const panel = vscode.window.createWebviewPanel("ipu.profile", title, place, options);
    panel.onDidDispose(() => {
      this.panel = undefined;
    });
    return panel;
  }
}
