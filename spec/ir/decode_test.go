package ir

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// buildTaskJSON writes a task from "id" or "id<upstream,upstream", with more fields.
func buildTaskJSON(spec string, fields ...string) string {
	id, upstream, _ := strings.Cut(spec, "<")
	list, _ := json.Marshal(strings.Fields(strings.ReplaceAll(upstream, ",", " ")))
	fields = append(fields, `"trigger_rule":"all_success","pool_slots":1,"priority_weight":1`)
	return fmt.Sprintf(`{"id":%q,"upstream":%s,%s}`, id, list, strings.Join(fields, ","))
}

func buildProgramJSON(tasks ...string) string {
	return `{"format":1,"dags":[{"id":"d","fail_on":"any","schedule":{"timetable":"trigger","timezone":"UTC"},` +
		"\n" + `"tasks":[` + strings.Join(tasks, ",") + `]}]}`
}

func TestDecode_RejectsInvalidPrograms(t *testing.T) {
	withTaskFields := func(fields ...string) string { return buildProgramJSON(buildTaskJSON("a", fields...)) }
	withDagField := func(field string, tasks ...string) string {
		return strings.Replace(buildProgramJSON(tasks...), `"id":"d"`, `"id":"d",`+field, 1)
	}
	mapped := `"map":{"each":[{"code":"x"}]}`
	deepType := strings.Repeat(`{"kind":"list","elem":`, 300) + `{"kind":"int"}` + strings.Repeat("}", 300)
	dag := strings.TrimSuffix(strings.TrimPrefix(buildProgramJSON(), `{"format":1,"dags":[`), "]}")
	for _, c := range [][2]string{
		{"", "line 1: the file is not valid JSON"},
		{buildProgramJSON() + "x", "line 2: the file is not valid JSON"},
		{strings.Repeat("[", 100_000), "not valid JSON"},
		{"\xff\xfe{\x00", "not UTF-8"},
		{"null", "not the output of `dagc serialize`"},
		{"7", "not the output of `dagc serialize`"},
		{`{"dags":[{"timeout":"soon","new":null}],"format":3}`, "has IR format 3, and this dagc reads only formats up to 2"},
		{`{"format":1}`, `the field "dags" is missing`},
		{`{"format":1,"dags":[null]}`, "dags[0]: null is not allowed"},
		{`{"format":1,"dags":[` + dag + "," + dag + `]}`, `two dags have the id "d"`},
		{withTaskFields(`"colour":1`), `line 2: dags[0].tasks[0]: unknown field "colour"`},
		{withTaskFields(`"Pool":"p"`), `unknown field "Pool"`},
		{withTaskFields(`"i\u0064":"b"`), `"id" is given twice`},
		{withTaskFields(`"fields":{"x":{},"x":{}}`), `"x" is given twice`},
		{withTaskFields(`"hooks":{"on_kill":[null]}`), "hooks.on_kill[0]: null is not allowed"},
		{withTaskFields(`"max_active":1.5`), "max_active: expected a whole number"},
		{withTaskFields(`"outlets":"x"`), "outlets: expected a list"},
		{withTaskFields(`"timeout":"soon"`), `timeout: "soon" is not a duration`},
		{withTaskFields(`"timeout":"-1s"`), `task "a": timeout is -1s, and must not be negative`},
		{withTaskFields(`"retry":{"count":-1,"delay":"1s"}`), "retry.count is -1"},
		{withTaskFields(`"role":"boss"`), `role is "boss", and must be "branch" | `},
		{withTaskFields(`"role":"sensor"`), `has a "sensor"`},
		{withTaskFields(`"output":{"kind":"list"}`), "output: a list or map, and nothing else, has an elem"},
		{withTaskFields(`"output":{"kind":"blob"}`), `kind is "blob"`},
		{withTaskFields(`"output":` + deepType), "deeper than the limit of 200"},
		{withTaskFields(`"when":{"code":"x","value":1}`), "when: an expression needs exactly one of"},
		{withTaskFields(`"when":{"parts":[{"hole":{}}]}`), "exactly one of"},
		{withTaskFields(`"group":"g"`), `its group "g" does not exist`},
		{withTaskFields(`"map":{"each":[]}`), "each is empty"},
		{withTaskFields(`"needs":{"tasks":["z"]}`), `reads the task "z", which does not exist`},
		{withTaskFields(`"hooks":{"on_kill":[` + buildTaskJSON("h<a") + `]}`), `on_kill "h": a hook has no upstream`},
		{buildProgramJSON(buildTaskJSON("")), "must not be empty"},
		{buildProgramJSON(buildTaskJSON("a"), buildTaskJSON("a")), `tasks has "a" twice`},
		{buildProgramJSON(buildTaskJSON("a"), buildTaskJSON("b<a,a")), `upstream has "a" twice`},
		{buildProgramJSON(buildTaskJSON("a<z")), `its upstream task "z" does not exist`},
		{buildProgramJSON(buildTaskJSON("a<a")), "cycle: a >> a"},
		{buildProgramJSON(buildTaskJSON("a<b"), buildTaskJSON("b<d"), buildTaskJSON("c<b"), buildTaskJSON("d<c")), "cycle: b >> c >> d >> b"},
		{buildProgramJSON(buildTaskJSON("a"), buildTaskJSON("b"), buildTaskJSON("c<b", `"needs":{"tasks":["a"]}`)), `reads the task "a", which is not upstream`},
		{buildProgramJSON(buildTaskJSON("a"), buildTaskJSON("b<a", `"role":"teardown","setups":["a"]`)), `setup "a": it is not a setup`},
		{withDagField(`"groups":[{"id":"g",`+mapped+`}]`, buildTaskJSON("g.a", `"group":"g"`, mapped)), "mappings do not nest"},
		{withDagField(`"groups":[{"id":"g","parent":"h"},{"id":"h","parent":"g"}]`), "does not start with that of its group"},
		{withDagField(`"hash":"0"`, buildTaskJSON("a<a")), "cycle"},
		{withDagField(`"hash":"0"`), "the file was edited after it was written: write it again with `dagc serialize`"},
	} {
		if _, err := Decode([]byte(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.300s\n actual %v\nexpected %s", c[0], err, c[1])
		}
	}
}

func TestDecode_SortsAndSeals(t *testing.T) {
	p, err := Decode([]byte(buildProgramJSON(buildTaskJSON("z"), buildTaskJSON("c<z,b"), buildTaskJSON("a<c", `"needs":{"tasks":["z","b"]}`), buildTaskJSON("b"), buildTaskJSON("y"))))
	if err != nil {
		t.Fatal(err)
	}
	d := p.Dags[0]
	g, _ := NewGraph(d)
	if actual := fmt.Sprint(len(d.Hash), d.Task("c").Upstream, g.Order(), g.Waves()); actual != "64 [b z] [1 3 4 2 0] [[1 3 4] [2] [0]]" {
		t.Errorf("actual %s", actual)
	}
}

func TestResolveChoice_SearchesEnclosingGroups(t *testing.T) {
	children := []string{"g.a", "g.h.a", "g.h.b", "g.h0", "x"}
	for _, c := range [][3]string{
		{"g.h", "a", "g.h.a"}, {"g.h", "g.a", "g.a"}, {"g.h", "h0", "g.h0"}, {"g.h", "x", "x"},
		{"g", "a", "g.a"}, {"g", "h", "g.h.a g.h.b"}, {"", "a", ""}, {"g", "", ""},
	} {
		if actual := strings.Join(ResolveChoice(c[0], children, c[1]), " "); actual != c[2] {
			t.Errorf("%q from %q gives %q, expected %q", c[1], c[0], actual, c[2])
		}
	}
}
