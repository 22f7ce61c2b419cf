// Shows and writes the first float of a memory reference, through VS Code's own debug file system.

const vscode = require("vscode");

const PAGE = `<output></output> <button>Write 2</button>
<script>
const host = acquireVsCodeApi();
addEventListener("message", ({ data }) => { document.querySelector("output").value = data; });
document.querySelector("button").onclick = () => host.postMessage("write");
host.postMessage("read");
</script>`;

function resolveCustomEditor({ uri }, panel) {
  const first = uri.with({ query: "range=0:4" });
  async function read() {
    const bytes = await vscode.workspace.fs.readFile(first);
    await panel.webview.postMessage(Buffer.from(bytes).readFloatLE());
  }
  const write = () => vscode.workspace.fs.writeFile(first, Buffer.from(Float32Array.of(2).buffer));
  const watcher = vscode.workspace.createFileSystemWatcher(new vscode.RelativePattern(uri, "*"));
  watcher.onDidChange(read);
  panel.onDidDispose(() => watcher.dispose());
  panel.webview.onDidReceiveMessage((message) => (message === "write" ? write() : read()));
  panel.webview.options = { enableScripts: true };
  panel.webview.html = PAGE;
}

exports.activate = () =>
  vscode.window.registerCustomEditorProvider("hexEditor.hexedit", {
    openCustomDocument: (uri) => ({ uri, dispose() {} }),
    resolveCustomEditor,
  });
