const js = require("@eslint/js");
const { defineConfig, globalIgnores } = require("eslint/config");
const globals = require("globals");

const browserFiles = ["runtime/web/ui/static/**/*.js"];

module.exports = defineConfig([
  // The files of release 0.1.1. Do not add to this list.
  globalIgnores([
    "lang/editors/vscode/extension.js",
    "lang/editors/vscode/preview.js",
    "lang/editors/vscode/test/grammar.test.js",
    "runtime/web/ui/static/app.js",
    "runtime/web/ui/static/graph.js",
    "runtime/web/ui/static/keys.js",
    "runtime/web/ui/static/live.js",
    "runtime/web/ui/static/log.js",
    "runtime/web/ui/static/morph.js",
  ]),
  js.configs.recommended,
  { files: browserFiles, languageOptions: { globals: globals.browser } },
  { ignores: browserFiles, languageOptions: { globals: globals.node } },
]);
