// A panel that draws the dags of a document as it is typed.
const { randomUUID } = require("node:crypto");
const { basename } = require("node:path");
const vscode = require("vscode");

const redrawAfterMs = 200;
const panels = new Map();

// This runs in the panel. While the file has an error the last drawing stays, dimmed.
function panelScript() {
  const editor = acquireVsCodeApi();
  const [note, main] = document.querySelectorAll("p, main");
  addEventListener("message", ({ data: { graphs, error } }) => {
    note.textContent = error ?? (graphs.length ? "" : "This file has no dag.");
    main.className = error ? "stale" : "";
    if (error) return;
    main.replaceChildren();
    for (const graph of graphs) {
      const section = main.appendChild(document.createElement("section"));
      section.appendChild(document.createElement("h2")).textContent = graph.id;
      section.insertAdjacentHTML("beforeend", graph.svg);
      section.onclick = ({ target }) => {
        const location = graph.tasks[target.closest("[data-id]")?.dataset.id];
        if (location) editor.postMessage({ location });
      };
    }
  });
  editor.postMessage({});
}

function page() {
  const nonce = randomUUID();
  return `<!DOCTYPE html>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-${nonce}'">
<style>
  p { color: var(--vscode-errorForeground) }
  .stale { opacity: 0.4 }
  [data-id] { cursor: pointer }
</style>
<p role="status"></p>
<main></main>
<script nonce="${nonce}">(${panelScript})()</script>`;
}

function reveal({ uri, range: { start, end } }, viewColumn) {
  const selection = new vscode.Range(start.line, start.character, end.line, end.character);
  return vscode.window.showTextDocument(vscode.Uri.parse(uri), { selection, viewColumn });
}

exports.showGraph = ({ document, viewColumn }, graphsOf) => {
  if (panels.has(document)) return panels.get(document).reveal();
  const beside = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
  const panel = vscode.window.createWebviewPanel("dagc.graph", `Graph of ${basename(document.fileName)}`, beside, {
    enableScripts: true,
    localResourceRoots: [],
  });
  const { webview } = panel;
  const draw = async () => {
    webview.postMessage(await graphsOf(document).then((graphs) => ({ graphs }), (error) => ({ error: error.message })));
  };
  let timer;
  const listeners = [
    webview.onDidReceiveMessage(({ location }) => (location ? reveal(location, viewColumn) : draw())),
    // An edit to any .dag file may be to one that this one imports.
    vscode.workspace.onDidChangeTextDocument((change) => {
      if (change.document.languageId !== "dag") return;
      clearTimeout(timer);
      timer = setTimeout(draw, redrawAfterMs);
    }),
    vscode.workspace.onDidCloseTextDocument((closed) => closed === document && panel.dispose()),
  ];
  panels.set(document, panel);
  panel.onDidDispose(() => {
    clearTimeout(timer);
    panels.delete(document);
    listeners.forEach((listener) => listener.dispose());
  });
  webview.html = page();
};
