package lsp

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"
)

// rename renames at the cursorMarker in a.dag, and applies the edits to the client's texts.
func (c *client) rename(markedText, name string) error {
	params := c.editDocument("a.dag", markedText)
	params["newName"] = name
	var edit struct {
		Changes map[uri.URI][]protocol.TextEdit
	}
	err := c.call("textDocument/rename", params, &edit)
	for u, edits := range edit.Changes {
		c.texts[c.fileName(u)] = applyEdits(c.texts[c.fileName(u)], edits...)
	}
	return err
}

// changePattern matches «old→new» in a text that shows both sides of a rename.
var changePattern = regexp.MustCompile("«(.*?)→(.*?)»")

func TestRename_RewritesAllReferences(t *testing.T) {
	for title, test := range map[string]struct{ name, a, lib string }{
		"a task, in flows, interpolations, strings and tests": {name: "pull", a: `dag d {
  @task «ext‸ract→pull» -> {extract: int} { bash = "echo extract" }
  @task.branch pick { value = is_latest ? «"extract"→"pull"» : "other" }
  @task other { bash = "🎉 {{ «extract→pull».output.extract }} {{ task(«'extract'→"pull"»).state }}" }
  pick >> [«"extract"→pull», other]
  «extract→pull»() >> other
}
dag e { @task extract {} }
test "t" for d {
  mock «extract→pull» = {extract: 1}
  assert «extract→pull».state == "success"
}`},
		"to a name that needs quotes": {name: "load-eu", a: `dag d {
  @task «load→"load-eu"» -> int { bash = "echo 1" }
  @task after { bash = "echo {{ «load→task("load-eu")».output }}" }
  «lo‸ad→"load-eu"» >> after
}`},
		"from one": {name: "load", a: `dag d {
  @task «"load‸-eu"→load» -> int { bash = "echo 1" }
  @task after { bash = "echo {{ task(«"load-eu"→"load"»).output }}" }
}`},
		"a member of a group": {name: "n", a: `dag d {
  @group g { @task «‸m→n» { value = 1 } }
  @task t { value = g.«m→n».output + task(«"g.m"→"g.n"»).output }
}`},
		"a template, with the task named after it": {name: "lift", lib: `@task «load→lift»(x: int) { value = x }`, a: `import "lib.dag"
dag d {
  lib.«lo‸ad→lift»(1) >> lib.«load→lift»(2) as second
  @task t { value = «load→lift».output }
}`},
		"a parameter": {name: "y", lib: `@task load(«x→y»: int) { bash = "x {{ «x→y» }}" }`, a: `import "lib.dag"
dag d { lib.load(«‸x→y» = 1) { label = "{{ «x→y» }}" } }`},
		"a type": {name: "Row", lib: `type «T→Row» = {a: int}`, a: `import "lib.dag" as l
dag d { @task t -> list<l.«‸T→Row»> { value = [] } }`},
		"a module without as": {name: "shared", lib: "let n = 1", a: `import «"lib.dag"→"lib.dag" as shared»
dag d { @task t { value = «l‸ib→shared».n } }`},
		"a param that a shared template reads in two dags": {name: "m", lib: `@task t { value = params.«n→m» }`, a: `import "lib.dag"
dag d { param «‸n→m»: int = 1 where «n→m» > 0; lib.t() }
dag e { param «n→m»: int = 2; lib.t() }
test "t" for d { params = {«n→m»: 3} }`},
		"a loop variable":                    {name: "table", a: `dag d { for «‸t→table» in ["a", "b"] { @task "load_{{ «t→table» }}" {} } }`},
		"a dag":                              {name: "new-sales", a: "dag «‸sales→\"new-sales\"» {}\ntest \"t\" for «sales→\"new-sales\"» {}"},
		"beside an error that hides nothing": {name: "b", a: "dag d { @task «‸a→b» {}; «a→b» >> nope }"},
	} {
		t.Run(title, func(t *testing.T) {
			c := startServer(t, "lib.dag", changePattern.ReplaceAllString(test.lib, "$1"))
			c.requireNoError(c.rename(changePattern.ReplaceAllString(test.a, "$1"), test.name))
			assertEqual(t, c.texts["a.dag"], changePattern.ReplaceAllString(test.a, "$2"))
			assertEqual(t, c.texts["lib.dag"], changePattern.ReplaceAllString(test.lib, "$2"))
		})
	}
}

func TestRename_RescansDisk(t *testing.T) {
	c := startServer(t, "a.dag", librarySource)
	c.mustCall("workspace/symbol", object{}, nil)
	c.saveFile("new.dag", "import \"a.dag\"\r\ndag d { a.load('é') }\r\n")
	c.requireNoError(c.rename(strings.Replace(librarySource, "load(", "‸load(", 1), "lift"))
	assertEqual(t, c.texts["new.dag"], "import \"a.dag\"\r\ndag d { a.lift('é') }\r\n")
}

func TestRename_UpdatesClosedImporters(t *testing.T) {
	const importer = "import \"a.dag\"\ndag %s { param %s: int = 1; a.t() }"
	c := startServer(t, "b.dag", fmt.Sprintf(importer, "b", "n"), "c.dag", fmt.Sprintf(importer, "c", "n"))
	c.requireNoError(c.rename("@task t { value = params.‸n }", "m"))
	assertEqual(t, c.texts["a.dag"], "@task t { value = params.m }")
	assertEqual(t, c.texts["b.dag"], fmt.Sprintf(importer, "b", "m"))
	assertEqual(t, c.texts["c.dag"], fmt.Sprintf(importer, "c", "m"))
}

func TestRename_UpdatesIncludedFile(t *testing.T) {
	c := startServer(t, "t.sh", "echo {{ params.n }}")
	c.requireNoError(c.rename(`dag d { param ‸n: int = 1; @task t { bash = include("t.sh") } }`, "m"))
	assertEqual(t, c.texts["t.sh"], "echo {{ params.m }}")
}

func TestRename_RejectsUnsafeRenames(t *testing.T) {
	c := startServer(t, "other.dag", "dag taken {}")
	for _, test := range []struct{ text, name, reason string }{
		{`dag d { @task ‸a {}; @task b {} }`, "b", "two tasks with the id"},
		{`dag ‸d {}`, "taken", "declared in both"},
		{`dag d { let ‸a = "x"; @task t { value = a + ds } }`, "ds", "already means something else"},
		{`let ‸a = 1; dag d { let b = 2; @task t { value = a + b } }`, "b", "already means something else"},
		{`dag d { let ‸a = true; @task t { value = a } }`, "false", "already means something else"},
		{`dag d { let ‸a = 1; @task t { value = a } }`, "a-b", "cannot name a let"},
		{`dag d { @task ‸a {} }`, "", "cannot name a task"},
		{`dag d { @task ‸a {} }`, "x\ny", "would cause an error"},
		{`dag d { for t in ["a"] { @task "load_{{ t }}" {} }; @task b {}; ‸load_a >> b }`, "x", "is computed at a.dag:1"},
		{`dag d { @task ‸load_a {}; @task b {}; for t in ["a"] { "load_{{ t }}" >> b } }`, "x", "is computed at a.dag:1"},
		{`dag d { @task ‸a {}; @task b {}; let first = ["a"]; first >> b; @task c { value = first } }`, "x", "is computed"},
		{"dag d { @task ‸a {}; @task b {}\n if false { a >> b } }", "x", "a.dag:2, in code that is not compiled"},
		{"dag d { @task ‸a {}; @task b {}\n a >> >> b }", "x", "fix the errors"},
		{`dag d { @task t { value = ‸ds } }`, "x", "part of dagc"},
		{`dag d { @task t { ‸retries = 1 } }`, "x", "part of dagc"},
		{`dag d { @task t -> {‸a: int} { bash = "./t" } }`, "x", "the field `a`"},
		{`dag d { @task t(‸n: int) { python = "print(n)" }; t(1) }`, "x", "the Python at"},
		{`dag d { @task t(‸n: int) { python_callable = "m:f" }; t(1) }`, "x", "the Python at"},
		{`dag d { param ‸n: int = 1; @task t { python = "print(ctx.params['n'])" } }`, "x", "names this param"},
		{`dag d { @task.branch b { bash = "./choose" }; @task ‸a {}; b >> a }`, "x", "chosen by a branch"},
		{`dag d { @task t(n: int) {}; t(‸each [1]) }`, "x", "part of dagc"},
		{`dag d { ‸ }`, "x", "no name"},
	} {
		if err := c.rename(test.text, test.name); err == nil || !strings.Contains(err.Error(), test.reason) {
			t.Errorf("%s to %q: actual %v, expected %q", test.text, test.name, err, test.reason)
		}
	}
}

func TestRename_RejectsNameUsedByAnotherDag(t *testing.T) {
	c := startServer(t, "other.dag", `dag other { @task t { trigger_dag = "d"; params = {n: 2} }; @task.sensor u { external = "d"; task = "a" } }`)
	const text = "dag d { param n: int = 1; @task a {}; @task b {} }"
	for name, reason := range map[string]string{"d {": "names this dag", "n:": "names this param", "a {": "waits for this task", "b {": "<nil>"} {
		if err := c.rename(strings.Replace(text, name, cursorMarker+name, 1), "x"); !strings.Contains(fmt.Sprint(err), reason) {
			t.Errorf("%s: actual %v, expected %q", name, err, reason)
		}
	}
}

func TestRename_SearchesRootURIOrPath(t *testing.T) {
	for _, key := range []string{"rootUri", "rootPath"} {
		c := connect(t, nil)
		c.saveFile("other.dag", "import \"a.dag\"\ndag other { a.load(1) }")
		root := object{"rootUri": uri.File(c.root), "rootPath": c.root}[key]
		c.mustCall("initialize", object{"capabilities": object{}, key: root}, nil)
		c.requireNoError(c.rename("@task ‸load(n: int) { value = n }", "store"))
		assertEqual(t, c.texts["other.dag"], "import \"a.dag\"\ndag other { a.store(1) }")
	}
}

func TestRename_RejectsParamSetByHook(t *testing.T) {
	c := startServer(t, "other.dag", "@task go { trigger_dag = \"d\"; params = {n: ds} }\ndag other { @task t { on_success = go() } }")
	if err := c.rename("dag d { param ‸n: string = '' }", "x"); !strings.Contains(fmt.Sprint(err), "names this param") {
		t.Errorf("actual %v, expected an error", err)
	}
}
