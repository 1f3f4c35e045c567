package lsp

import (
	"slices"
	"strings"
	"testing"

	"go.lsp.dev/protocol"
)

// wrapInSalesDag puts statements in a dag that has a declaration of each kind.
func wrapInSalesDag(statements string) string {
	return `import "lib.dag"
type Totals = {users: int, orders: int}
dag sales {
  param region: "eu" | "us" = "eu"
  @task extract -> Totals { bash = "./extract" }
  @task "load-eu" -> int { bash = "true" }
  @task report(totals: Totals, mode: "full" | "brief" = "full") {}
  ` + statements + `
  @task last {}
}
`
}

type completionItem struct {
	Label    string
	TextEdit protocol.TextEdit
}

func (c *client) complete(markedText string) []completionItem {
	var list struct{ Items []completionItem }
	c.mustCall("textDocument/completion", c.editDocument("a.dag", markedText), &list)
	return list.Items
}

func TestCompletion_OffersLabelsForContext(t *testing.T) {
	c := startServer(t, "lib.dag", librarySource, "other.dag", "dag other {}")
	c.mustCall("workspace/symbol", object{}, nil) // It waits for the directory to be compiled.
	// Each case lists labels that must be offered, and after `-` some that must not.
	for text, labels := range map[string]string{
		wrapInSalesDag("@task t { ‸ }"):                                     "bash python sql retries -schedule -extract -poke_interval -cwd",
		wrapInSalesDag("@task t { bash = 'x'; ret‸ }"):                      "retries cwd -bash -python",
		wrapInSalesDag("@task t {\n    retries = 1\n    ‸\n  }"):            "retry_delay -retries",
		wrapInSalesDag("@task t {\n    ‸"):                                  "bash",
		wrapInSalesDag("@task.sensor t { po‸ = 3s }"):                       "poke_interval",
		wrapInSalesDag("@task t { bash = 'x'; exp‸ }"):                      "expect",
		wrapInSalesDag("@task t -> int { bash = 'x'; expect = ‸ }"):         "output fail -reply",
		wrapInSalesDag("@task t { value = {n: 1}; expect = output.‸ }"):     "n",
		wrapInSalesDag("@task t { http = 'http://a'; items = reply.‸ }"):    "body headers page",
		"asset a = \"s3://a\" { ‸ }":                                        "partition timezone -retries",
		"pool api { ‸ }":                                                    "slots rate -retries",
		"pool api { slots = 1 }\ndag d { @task t { pool = ‸ } }":            "api",
		wrapInSalesDag("defaults { ‸ }"):                                    "retries conn -bash",
		wrapInSalesDag("report(extract()) { ‸ }"):                           "retries -extract",
		wrapInSalesDag("‸"):                                                 "schedule extract param @task -dag -bash -mock",
		wrapInSalesDag("@group g {\n    ‸\n  }"):                            "return extract -schedule -param",
		wrapInSalesDag("for x in [1] {\n    ‸\n  }"):                        "extract @task",
		wrapInSalesDag("extract >> ‸"):                                      "last load-eu report -ds -schedule",
		wrapInSalesDag("extract >> [last, ‸"):                               "load-eu",
		wrapInSalesDag("extract\n    >> la‸"):                               "last",
		wrapInSalesDag(`extract >> "lo‸"`):                                  "load-eu",
		wrapInSalesDag("@task t { trigger_rule = ‸ }"):                      `"all_done" "one_failed"`,
		wrapInSalesDag(`@task t { trigger_rule = "‸" }`):                    "all_done -ds",
		wrapInSalesDag("@task t {\n    trigger_rule = \"all‸\n  }"):         "all_done",
		wrapInSalesDag(`@task t { when = params.region == "‸" }`):           "eu us",
		wrapInSalesDag("@task t {\n    bash = ```\n      echo {{ params.‸"): "region",
		wrapInSalesDag(`@task t { bash = "echo {{ ‸ }}" }`):                 "ds params extract ds_add -retries",
		wrapInSalesDag(`@task t { bash = "🎉 {{ params.‸ }}" }`):             "region -ds",
		wrapInSalesDag(`@task t { bash = "echo {{ extract.‸ }}" }`):         "output state users",
		wrapInSalesDag(`@task t { bash = "echo {{ extract.output.‸ }}" }`):  "users orders -state",
		wrapInSalesDag(`@task t { bash = "echo {{ extract.output.o‸" }`):    "orders",
		wrapInSalesDag(`@task t { bash = "{{ extract.output.‸ {{ ds }}" }`): "orders",
		wrapInSalesDag(`@task t { bash = "echo {{ extract.output.‸`):        "orders",
		wrapInSalesDag(`@task t { bash = "echo {{ ds_add(params.‸`):         "region",
		wrapInSalesDag(`@task t { bash = "echo {{ task("‸") }}" }`):         "load-eu",
		wrapInSalesDag(`@task t { bash = "echo {{ conns.db.‸ }}" }`):        "host port",
		wrapInSalesDag("@task t { bash = ```\n  echo {{ params.‸\n  ``` }"): "region",
		wrapInSalesDag("@task t { python = ```\n  x = {{ ‸ }}\n  ``` }"):    "",
		wrapInSalesDag(`@task t { bash = "echo ‸" }`):                       "",
		wrapInSalesDag("// ‸"):                                              "",
		wrapInSalesDag("@task ‸ {}"):                                        "",
		wrapInSalesDag("@‸"):                                                "task group task.branch",
		wrapInSalesDag("@task.‸"):                                           "sensor -task",
		wrapInSalesDag("@task t -> ‸"):                                      "Totals int list",
		wrapInSalesDag("@task t(x: To‸"):                                    "Totals",
		wrapInSalesDag("let x: ‸"):                                          "Totals",
		wrapInSalesDag("lib.‸"):                                             "load",
		wrapInSalesDag("lib.load(‸"):                                        "table_= limit_= ds",
		wrapInSalesDag("report(extract(), mode = ‸)"):                       `"brief"`,
		wrapInSalesDag("report({users: 1, ‸})"):                             "orders",
		wrapInSalesDag("@task t { on_failure = ‸ }"):                        "report",
		wrapInSalesDag(`@task t { trigger_dag = "‸" }`):                     "other -@daily",
		wrapInSalesDag(`schedule = "‸"`):                                    "@daily",
		wrapInSalesDag("param broken:\n  @task t { value = params.‸ }"):     "region",
		wrapInSalesDag("for x\n  extract >> ‸"):                             "last",
		wrapInSalesDag("@task.branch b { value = \"‸\" }\n  b >> last"):     "last -extract",
		wrapInSalesDag("") + "‸":                                            "dag import test -param -schedule",
		wrapInSalesDag("") + "import \"‸\"":                                 "lib.dag std/slack",
		wrapInSalesDag("") + "test \"t\" for ‸":                             "sales",
		wrapInSalesDag("") + "test \"t\" for sales {\n  ‸\n}":               "date mock assert -retries",
		wrapInSalesDag("") + "test \"t\" for sales {\n  mock ‸\n}":          "extract",
		wrapInSalesDag("") + "test \"t\" for sales {\n  params = {‸}\n}":    "region",
	} {
		var actual []string
		for _, item := range c.complete(text) {
			actual = append(actual, strings.ReplaceAll(item.Label, " ", "_"))
		}
		ok := labels != "" || len(actual) == 0
		for label := range strings.FieldsSeq(labels) {
			label, isExcluded := strings.CutPrefix(label, "-")
			ok = ok && slices.Contains(actual, label) != isExcluded
		}
		if !ok {
			t.Errorf("expected %s, actual %v in\n%s", labels, actual, text[strings.Index(text, `"full") {}`)+10:])
		}
	}
}

func TestCompletion_InsertsText(t *testing.T) {
	c := startServer(t, "lib.dag", librarySource)
	for _, test := range []struct{ input, label, expected string }{
		{"@task t { ret‸ }", "retries", "@task t { retries =  }"},
		{"@task t { re‸tr = 1 }", "retries", "@task t { retries = 1 }"},
		{"extract >> lo‸", "load-eu", `extract >> "load-eu"`},
		{`extract >> "load-‸x"`, "load-eu", `extract >> "load-eu"`},
		{`@task t { bash = "é😀 {{ lo‸ }}" }`, "load-eu", `@task t { bash = "é😀 {{ task("load-eu") }}" }`},
		{"@task t { trigger_rule = al‸ }", `"all_done"`, `@task t { trigger_rule = "all_done" }`},
		{`schedule = "@da‸"`, "@daily", `schedule = "@daily"`},
	} {
		items := c.complete(wrapInSalesDag(test.input))
		index := slices.IndexFunc(items, func(i completionItem) bool { return i.Label == test.label })
		if index < 0 {
			t.Errorf("%s: no %s", test.input, test.label)
			continue
		}
		assertEqual(t, applyEdits(c.texts["a.dag"], items[index].TextEdit), wrapInSalesDag(test.expected))
	}
}

func TestCompletion_UsesSnippetsOnlyIfSupported(t *testing.T) {
	for supported, expected := range map[bool]string{true: "load($0)", false: "load"} {
		c := connect(t, nil)
		c.saveFile("lib.dag", librarySource)
		c.initialize(object{"textDocument": object{"completion": object{"completionItem": object{"snippetSupport": supported}}}})
		assertEqual(t, c.complete(wrapInSalesDag("lib.‸"))[0].TextEdit.NewText, expected)
	}
}

func TestSignatureHelp_SelectsActiveParameter(t *testing.T) {
	c := startServer(t, "lib.dag", librarySource)
	for input, expected := range map[string]string{
		"lib.load(‸":                                  "table: string",
		`lib.load("a, b", ‸)`:                         "limit: int = 10",
		`lib.load("a" ‸)`:                             "table: string",
		"lib.load(limit = ‸":                          "limit: int = 10",
		"report({users: 1, orders: ‸})":               "totals: Totals",
		`@task t { bash = "{{ ds_add(ds, ‸" }`:        "days: int",
		`@task t { bash = "{{ ds | ds_add(‸) }}" }`:   "days: int",
		`lib.load(ds_add(ds, 1), 1‸)`:                 "limit: int = 10",
		`lib.load("a") ‸`:                             "",
		`@task t(x: int, ‸y: int) { value = x + y } `: "",
	} {
		var help struct {
			Signatures []struct {
				Label      string
				Parameters []struct{ Label [2]int }
			}
			ActiveSignature, ActiveParameter int
		}
		c.mustCall("textDocument/signatureHelp", c.editDocument("a.dag", wrapInSalesDag(input)), &help)
		actual := ""
		if len(help.Signatures) > 0 {
			signature := help.Signatures[help.ActiveSignature]
			labelRange := signature.Parameters[help.ActiveParameter].Label
			actual = signature.Label[labelRange[0]:labelRange[1]]
		}
		if actual != expected {
			t.Errorf("%s: actual %q, expected %q", input, actual, expected)
		}
	}
}
