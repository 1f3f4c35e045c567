// Tokenizes with VS Code's own engine, and with its grammars for the embedded languages.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { before, test } = require("node:test");
const oniguruma = require("vscode-oniguruma");
const textmate = require("vscode-textmate");

const files = {
  "source.dag": "dag.tmLanguage.json",
  "source.shell": "node_modules/tm-grammars/grammars/shellscript.json",
  "source.python": "node_modules/tm-grammars/grammars/python.json",
  "source.sql": "node_modules/tm-grammars/grammars/sql.json",
};
const F = "```";
let grammar;

before(async () => {
  await oniguruma.loadWASM(fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm")));
  const loadGrammar = async (scope) => files[scope] && require(path.join("..", files[scope]));
  grammar = await new textmate.Registry({ onigLib: Promise.resolve(oniguruma), loadGrammar }).loadGrammar("source.dag");
});

// tokenize returns the scopes of each character, and the state at the end.
function tokenize(text) {
  const scopes = [];
  let state = textmate.INITIAL;
  for (const line of text.split("\n")) {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, state);
    for (let i = 0; i <= line.length; i++) scopes.push(tokens.findLast((token) => token.startIndex <= i).scopes);
    state = ruleStack;
  }
  return { scopes, state };
}

// In a case, «text→scope» must have the scope, and «text→!scope» must not.
const cases = {
  declarations: `«dag→storage.type» «café→entity.name.namespace» { «// note→comment»
  «param→storage.type» n: «int→support.type» = «3→constant.numeric» «where→keyword.control» n > 0
  «@task.branch→storage.type» «pick→entity.name.function» «->→keyword.operator.arrow» «list→support.type»<string> { «timeout→variable.other.property» = «1h30m→constant.numeric» }
  a «>>→keyword.operator.arrow» «load→entity.name.function»(«each→keyword.control» xs) «as→keyword.control» b
  «for→keyword.control» t «in→keyword.operator» tables {}
}`,
  "keywords as names": "«test→!keyword» >> «type→!storage» >> «fail→!keyword»\nt«2→!constant» >> x.«in→!keyword»",
  strings: `a = "«x→string» «\\"→constant.character.escape» {{ «f→entity.name.function»("«}}→string.quoted.double»", {k: {j: «1→constant.numeric»}}) }} «// y→!comment»"
b = '{{ «z→!meta.embedded.hole» }}'; c = "unclosed {{ hole
«d→variable.other.property» = 1`,
  bash: `@task t { bash = ${F}
  «if→keyword.control.if.shell» true; then echo "«$HOME→variable.other.normal.shell» {{ «ds→meta.embedded.hole» }}" > lake/{{ «ts→meta.embedded.hole» }}.txt; fi
  cp a/{{ «x→meta.embedded.hole» }} '{{ «y→meta.embedded.hole» }}' «# note→comment.line.number-sign.shell»
  echo "never closed
${F}; «retries→variable.other.property» = «1→!meta.embedded» }`,
  python: `python = ${F}python
  «return→keyword.control.flow.python» f"{{«x→!meta.embedded.hole»}}"
  """never closed
${F}
«a→!meta.embedded» >> b`,
  sql: `sql = ${F}
  «select→keyword.other.DML.sql» * from t where day = '{{ «ds→meta.embedded.hole» }}' «and→!string» n > {{ «n→meta.embedded.hole» }}
${F}`,
  "one line": `@task t { bash = "«echo→entity.name.command.shell» {{ task("«a-b→meta.embedded.hole»").output }} 'open"; «retries→variable.other.property» = 1 }
@task u { sql = "«select→keyword.other.DML.sql» 1"; «conn→!meta.embedded» = "db" }
@task v { python = "«return→keyword.control.flow.python» 1" }`,
  "a longer fence": `bash = ${F}\`\n  ${F}\n  «echo→meta.embedded.block.shellscript»\n${F}\`\n«a→!meta.embedded»`,
};

for (const [name, marked] of Object.entries(cases)) {
  test(name, () => {
    const mark = /«(.*?)→(!?)(.*?)»/g;
    const { scopes, state } = tokenize(marked.replace(mark, "$1"));
    for (const { 1: text, 2: not, 3: scope, index } of marked.matchAll(mark)) {
      const found = scopes[marked.slice(0, index).replace(mark, "$1").length + text.length - 1];
      assert.equal(found.some((s) => s.startsWith(scope)), !not, `${text} has ${found.join(" ")}, and wants ${not}${scope}`);
    }
    assert.equal(state.depth, 1);
  });
}

test("every example ends with nothing left open", () => {
  const folder = process.env.DAGC_EXAMPLES ?? path.join(__dirname, "../../../../examples");
  const names = fs.readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".dag"));
  assert.notEqual(names.length, 0);
  for (const name of names) assert.equal(tokenize(fs.readFileSync(path.join(folder, name), "utf8")).state.depth, 1, name);
});
