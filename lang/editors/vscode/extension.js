// Starts `dagc lsp` for .dag files, and adds the graph preview.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");
const { showGraph } = require("./preview");

let client;
let restarting = Promise.resolve();

async function start() {
  const settings = vscode.workspace.getConfiguration("dagc");
  const command = settings.get("path");
  const defines = Object.entries(settings.get("defines")).map(([name, value]) => `--define=${name}=${value}`);
  const documentSelector = ["file", "untitled"].map((scheme) => ({ language: "dag", scheme }));
  await client?.dispose();
  client = new LanguageClient("dagc", "dagc", { command, args: ["lsp", ...defines] }, { documentSelector });
  try {
    await client.start();
  } catch {
    client = undefined;
    vscode.window.showErrorMessage(`Cannot start "${command} lsp". Put dagc on the PATH, or set dagc.path.`);
  }
}

// One at a time, so that two quick changes of a setting leave one server.
function restart() {
  return (restarting = restarting.then(start, start));
}

async function graphsOf(document) {
  await restarting;
  if (!client) throw new Error("dagc is not running.");
  return client.sendRequest("dagc/graph", { textDocument: { uri: document.uri.toString() } });
}

exports.activate = (context) => {
  context.subscriptions.push(
    vscode.commands.registerCommand("dagc.restart", restart),
    vscode.commands.registerTextEditorCommand("dagc.showGraph", (editor) => showGraph(editor, graphsOf)),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("dagc") && restart()),
  );
  return restart();
};

exports.deactivate = () => client?.dispose();
