package ir

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// generator makes valid programs that use every field.
type generator struct{ *rand.Rand }

func (g generator) pick[T any](choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) pickOrZero[T any](value T) (zero T) { return g.pick(value, zero) }

func (g generator) randomText() string {
	return g.pick("plain", "a && b <c>", "é\u2028😀", "line\n\"tasks\": [\n", `back\slash "quoted"`)
}

func (g generator) randomDuration() Duration {
	return g.pickOrZero(Duration(g.Int64N(1 << g.IntN(63))))
}

func (g generator) randomMeta() Meta {
	return g.pickOrZero(Meta{Span{"a.dag", 1 + g.IntN(9), 1}, g.randomText()})
}

func (g generator) randomType() *Type {
	switch g.IntN(6) {
	case 0:
		return g.pick(ListOf, MapOf)(g.randomType())
	case 1:
		return RecordOf(Field{"z", g.randomType()}, Field{g.randomText(), g.randomType().OrNil()})
	default:
		return g.pick(AnyType, IntType, SecretType, TimeType, EnumOf("b", "a"))
	}
}

func (g generator) randomValue() json.RawMessage {
	return json.RawMessage(g.pick(`null`, `9007199254740993`, `1.0`, `"<&>"`, `{"tasks":[],"a":[null,{"b":1e3}]}`))
}

func (g generator) randomExpr() Expr {
	switch g.IntN(3) {
	case 0:
		return Expr{Value: g.randomValue()}
	case 1:
		return Expr{Code: g.randomText()}
	default:
		return Expr{Parts: []Part{{Text: g.randomText()}, {Interpolation: new(g.randomExpr())}}}
	}
}

func (g generator) randomHook(id string) *Task {
	t := &Task{
		ID: id, Action: "bash", Fields: g.pickOrZero(map[string]Expr{"bash": g.randomExpr(), "cwd": g.randomExpr()}),
		Args: g.pickOrZero([]Arg{{"y", g.randomType(), g.randomExpr()}, {"x", g.randomType(), g.randomExpr()}}), Output: g.pickOrZero(g.randomType()),
		When: g.pickOrZero(new(g.randomExpr())), Label: g.pickOrZero(new(g.randomExpr())), Sources: g.pickOrZero(new(g.randomExpr())),
		Needs:       g.pickOrZero(Needs{Vars: []string{"a", "b"}, Secrets: []string{"s"}, Conns: []string{"c"}, Events: true, PreviousOutput: true}),
		TriggerRule: g.pick(TriggerRules...), AllowFailure: g.pickOrZero(true), Timeout: g.randomDuration(), Cache: g.randomDuration(),
		Retry: g.pickOrZero(Retry{g.IntN(3), g.randomDuration(), g.pickOrZero(true), g.randomDuration(), nil}), Pool: g.pickOrZero("p"), Queue: g.pickOrZero("q"),
		Image: g.pickOrZero("i"), Resources: g.pickOrZero(map[string]string{"cpu": "1", "memory": "1Gi"}),
		PoolSlots: 1, PriorityWeight: g.IntN(9) - 4, MaxActive: g.IntN(2), DependsOnPast: g.pickOrZero(true),
		Outlets: g.pickOrZero([]string{"s3://x"}), Owner: g.pickOrZero(g.randomText()), Meta: TaskMeta{g.randomMeta(), g.randomMeta().Span},
	}
	t.Role = g.pickOrZero(g.pick(Roles...))
	if t.Role == RoleSensor {
		t.Sensor = &Sensor{g.randomDuration(), g.randomDuration(), g.pickOrZero(true), g.pickOrZero(true)}
	}
	t.RespectTriggerRules = t.Role == RoleShortCircuit && g.pickOrZero(true)
	return t
}

func (g generator) randomHooks() []*Task {
	return g.pickOrZero([]*Task{g.randomHook("z"), g.randomHook("a")})
}

func (g generator) randomDag(id string) *Dag {
	mapping := &Mapping{Each: []Expr{g.randomExpr()}}
	d := &Dag{
		ID: id, Description: g.pickOrZero(g.randomText()), Tags: g.pickOrZero([]string{"z", "a"}), FailOn: g.pick(FailOnAny, FailOnLeaves),
		Timeout: g.randomDuration(), Deadline: g.randomDuration(), MaxActiveRuns: g.IntN(3), Paused: g.pickOrZero(true),
		Schedule: Schedule{
			Cron: g.pickOrZero("@daily"), Timetable: g.pick(TriggerTimetable, IntervalTimetable), Timezone: "UTC",
			Assets:    g.pickOrZero(&AssetCondition{All: []AssetCondition{{URI: "a"}, {Any: []AssetCondition{{URI: "b"}}}}}),
			StartDate: g.pickOrZero(time.Unix(g.Int64N(1<<32), 0).In(time.FixedZone("", 3600*g.IntN(3)))), SkipDates: g.pickOrZero([]string{"2026-01-01"}),
		},
		Params: g.pickOrZero([]Param{{"p", g.pick(AnyType, ListOf(TimeType), EnumOf("b", "a")), g.pickOrZero(g.randomValue()), g.pickOrZero(new(g.randomExpr())), ParamMeta{g.randomMeta(), "p > 0"}}}),
		Hooks:  DagHooks{g.randomHooks(), g.randomHooks(), g.randomHooks(), g.randomHooks()},
		Groups: []*Group{{ID: "g", Map: g.pickOrZero(mapping), Meta: g.randomMeta()}, {ID: "g.h", Parent: "g"}},
		Meta:   DagMeta{g.randomMeta(), g.pickOrZero([]string{"a.dag"})},
	}
	for n := range g.IntN(6) {
		t := g.randomHook(fmt.Sprint("té ", n))
		t.Group = g.pick("", "g", "g.h")
		if t.Group == "" {
			t.Map = g.pickOrZero(mapping)
		} else {
			t.ID = t.Group + "." + t.ID
		}
		for _, earlier := range d.Tasks {
			t.Upstream = append(t.Upstream, g.pickOrZero([]string{earlier.ID})...)
		}
		t.Needs.Tasks = g.pickOrZero(t.Upstream)
		t.Hooks = g.pickOrZero(&TaskHooks{OnFailure: g.randomHooks(), OnKill: g.randomHooks()})
		d.Tasks = append(d.Tasks, t)
		sortBy(d.Tasks, func(t *Task) string { return t.ID })
	}
	d.Seal()
	return d
}

func randomProgram(seed uint64) *Program {
	g := generator{rand.New(rand.NewPCG(seed, 0))}
	p := &Program{Format: Format, Sources: g.pickOrZero(map[string]string{"a.dag": g.randomText()})}
	for n := range g.IntN(3) {
		p.Dags = append(p.Dags, g.randomDag(fmt.Sprint("d", n)))
	}
	return p
}

func mustEncode(t testing.TB, p *Program) string {
	t.Helper()
	var text strings.Builder
	if err := Encode(&text, p); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestEncode_RoundTrips(t *testing.T) {
	for seed := range uint64(40) {
		p := randomProgram(seed)
		text := mustEncode(t, p)
		actual, err := Decode([]byte("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")))
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, text)
		}
		if diff := cmp.Diff(p, actual, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
		if mustEncode(t, actual) != text || strings.Contains(text, `\u003c`) {
			t.Fatalf("seed %d: the bytes change, or are escaped for HTML:\n%s", seed, text)
		}
	}
}

func TestHash_IgnoresOnlyMeta(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 0))}
	task, hook, dagHook := g.randomHook("a"), g.randomHook("h"), g.randomHook("h")
	task.Hooks = &TaskHooks{OnRetry: []*Task{hook}}
	d := &Dag{Tasks: []*Task{task}, Groups: []*Group{{ID: "g"}}, Params: []Param{{Name: "p"}}, Hooks: DagHooks{OnDeadline: []*Task{dagHook}}}
	for _, c := range []struct {
		name                    string
		edit                    func()
		dagChanges, taskChanges bool
	}{
		{"meta", func() {
			for _, meta := range []*Meta{&d.Meta.Meta, &task.Meta.Meta, &hook.Meta.Meta, &dagHook.Meta.Meta, &d.Groups[0].Meta, &d.Params[0].Meta.Meta} {
				meta.Doc = "new"
			}
		}, false, false},
		{"empty upstream", func() { task.Upstream, hook.Upstream = []string{}, []string{} }, false, false},
		{"retries", func() { task.Retry.Count++ }, true, false},
		{"hook", func() { hook.Action = "exec" }, true, false},
		{"dag hook", func() { dagHook.Action = "exec" }, true, false},
		{"group", func() { d.Groups[0].Map = &Mapping{} }, true, false},
		{"param", func() { d.Params[0].Default = json.RawMessage("1") }, true, false},
		{"script", func() { task.Fields = map[string]Expr{"bash": {Code: "new"}} }, true, true},
	} {
		d.Seal()
		dagHash, taskHash := d.Hash, task.Hash()
		c.edit()
		d.Seal()
		if (d.Hash != dagHash) != c.dagChanges || (task.Hash() != taskHash) != c.taskChanges {
			t.Errorf("%s: the dag's hash changed: %t; the task's: %t", c.name, d.Hash != dagHash, task.Hash() != taskHash)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(buildProgramJSON(buildTaskJSON("a"), buildTaskJSON("b<a", `"when":{"parts":[{"text":"x"},{"hole":{"value":[1,null]}}]}`, `"output":{"kind":"list","elem":{"kind":"int"}}`))))
	for seed := range uint64(4) {
		f.Add([]byte(mustEncode(f, randomProgram(seed))))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := Decode(data)
		if err != nil {
			return
		}
		if _, err := Decode([]byte(mustEncode(t, p))); err != nil {
			t.Fatalf("an accepted program is rejected after encoding: %v", err)
		}
	})
}

func BenchmarkCodec(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		tasks := []string{buildTaskJSON("t0")}
		for i := 1; i < n; i++ {
			tasks = append(tasks, buildTaskJSON(fmt.Sprintf("t%d<t%d", i, i-1), `"action":"bash","fields":{"bash":{"parts":[{"text":"true"}]}}`))
		}
		p, _ := Decode([]byte(buildProgramJSON(tasks...)))
		data := []byte(mustEncode(b, p))
		for name, operation := range map[string]func(){"seal": p.Dags[0].Seal, "encode": func() { mustEncode(b, p) }, "decode": func() { _, _ = Decode(data) }} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					operation()
				}
			})
		}
	}
}
