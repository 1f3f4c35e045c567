package eval_test

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/funcs"
	"dagc/stdlib/value"
)

type (
	list   = []value.Value
	record = map[string]value.Value
)

func newEnv() *eval.Env {
	date := time.Date(2026, 3, 28, 23, 30, 0, 0, time.UTC)
	return &eval.Env{
		Context: eval.Context{
			DagID: "sales", RunID: "r1", RunType: "manual", TaskID: "load", TryNumber: 2, MapIndex: -1, IsLatest: true,
			LogicalDate: date, IntervalStart: date.Add(-24 * time.Hour), IntervalEnd: date, Timezone: "Europe/Paris",
			Params: record{"n": 3}, Failure: &eval.Failure{Error: "boom"}, RunState: "failed",
			Events: []eval.Event{{Asset: "s3://a", Time: date, DagID: "up", Output: json.RawMessage(`{"n":1}`)}},
		},
		Args:           record{"row": record{"name": "ann", "tags": list{"a", "b"}, "none": nil}},
		Each:           list{"eu"},
		Tasks:          map[string]eval.Result{"extract": {Output: record{"users": 5}, State: "success", Tries: 1}},
		Vars:           map[string]string{"stage": "prod"},
		Secrets:        map[string]string{"token": "s3cret"},
		Conns:          record{"db": record{"host": "db"}},
		PreviousOutput: 7,
	}
}

type example struct {
	code, expected string
	expectsError   bool
}

func loadExamples(t testing.TB) []example {
	data, err := os.ReadFile("testdata/expressions.txt")
	if err != nil {
		t.Fatal(err)
	}
	var allExamples []example
	for line := range strings.SplitSeq(string(data), "\n") {
		if line == "" || strings.HasPrefix(line, "//") {
			continue
		}
		code, expected, expectsError := strings.Cut(line, " !! ")
		if !expectsError {
			code, expected, _ = strings.Cut(line, " => ")
		}
		allExamples = append(allExamples, example{code, expected, expectsError})
	}
	return allExamples
}

func TestEval_MatchesExamples(t *testing.T) {
	env := newEnv()
	for _, c := range loadExamples(t) {
		t.Run(c.code, func(t *testing.T) {
			v, err := env.Eval(ir.Expr{Code: c.code})
			switch {
			case c.expectsError && (err == nil || !strings.Contains(err.Error(), c.expected) || strings.Contains(err.Error(), "\n")):
				t.Errorf("actual error %v, expected one line with: %s", err, c.expected)
			case !c.expectsError && (err != nil || eval.Literal(v) != c.expected):
				t.Errorf("actual %s, %v\nexpected %s", eval.Literal(v), err, c.expected)
			}
		})
	}
}

func TestExamples_CoverEveryFunction(t *testing.T) {
	allExamples := loadExamples(t)
	for _, f := range funcs.All() {
		if !slices.ContainsFunc(allExamples, func(c example) bool { return !c.expectsError && strings.Contains(c.code, f.Name+"(") }) {
			t.Errorf("no example calls %s", f.Name)
		}
	}
}

// assertWellFormed fails if err is a recovered panic, or v is not a valid value.
func assertWellFormed(t *testing.T, code string, v value.Value, err error) {
	t.Helper()
	text := value.KindName(v)
	if err != nil {
		text = err.Error()
	}
	for _, marker := range []string{"runtime error", "interface conversion", "reflect", "\n", "Go []", "Go map", "Go int", "Go time", "%!"} {
		if strings.Contains(text, marker) && !strings.Contains(code, marker) {
			t.Errorf("%s: %s", code, text)
		}
	}
}

func TestFunctions_NeverPanic(t *testing.T) {
	edgeValues := list{
		nil, true, 0, -1, math.MaxInt, math.MinInt, 1e300, "", "é%", "day", time.Unix(0, 0).UTC(), time.Duration(math.MinInt),
		list{}, list{nil}, list{1, "a"}, list{list{"a", 1}}, record{"a": 1}, value.Ident{"t"},
	}
	calls := []list{{}}
	for i := 0; len(calls[i]) < 3; i++ {
		for _, v := range edgeValues {
			calls = append(calls, append(slices.Clone(calls[i]), v))
		}
	}
	for _, f := range funcs.All() {
		params := f.Signatures[0].Params
		for _, args := range calls {
			if f.IsLoop() || len(args) > 1 && len(params) > 1 && (params[1].Predicate || len(args) > len(params)+1) {
				continue
			}
			v, err := f.Call(&funcs.Budget{Location: time.UTC}, slices.Clone(args))
			assertWellFormed(t, f.Name, v, err)
		}
	}
	for op := range strings.FieldsSeq("+ - * / % ** == < in .. contains matches") {
		for _, a := range edgeValues {
			for _, b := range edgeValues {
				code := eval.Literal(a) + " " + op + " " + eval.Literal(b)
				v, err := new(eval.Env).Eval(ir.Expr{Code: code})
				assertWellFormed(t, code, v, err)
			}
		}
	}
}

func FuzzEval(f *testing.F) {
	for _, c := range loadExamples(f) {
		if !c.expectsError {
			f.Add(c.code)
		}
	}
	env := newEnv()
	f.Fuzz(func(t *testing.T, code string) {
		v, err := env.Eval(ir.Expr{Code: code})
		assertWellFormed(t, code, v, err)
	})
}

func TestEval_RejectsOversizedTrees(t *testing.T) {
	for _, code := range []string{
		strings.Repeat("(", 100_000) + "1" + strings.Repeat(")", 100_000),
		"1" + strings.Repeat("+1", 100_000),
		strings.Repeat("(", 60) + "true" + strings.Repeat(" ?: false)", 60),
		strings.Repeat("(1 < ", 60) + "1" + strings.Repeat(" < 1)", 60),
	} {
		if _, err := new(eval.Env).Eval(ir.Expr{Code: code}); err == nil || !strings.Contains(err.Error(), "nest") {
			t.Errorf("%.30s: actual %v", code, err)
		}
	}
}

func TestLiteral_RoundTrips(t *testing.T) {
	longList := make(list, 50_000)
	for i := range longList {
		longList[i] = -i
	}
	for _, v := range (list{
		nil, math.MinInt, -1.0, 1e21, 1e-9, "\x00\a\v\x7f\u2028😀'\"\\\r\n{{", longList, value.Raw("x"),
		record{"not": list{time.Unix(1, 5).UTC(), -time.Second}, "": record{}},
	}) {
		decoded, err := new(eval.Env).Eval(ir.Expr{Code: "[" + eval.Literal(v) + "][0]"})
		if err != nil || eval.Literal(decoded) != eval.Literal(v) {
			t.Errorf("%.60s came back as %.60s, %v", eval.Literal(v), eval.Literal(decoded), err)
		}
		decoded, err = new(eval.Env).Eval(eval.ConstExpr(v))
		if err != nil || eval.Literal(decoded) != eval.Literal(v) {
			t.Errorf("the constant %.60s came back as %.60s, %v", eval.Literal(v), eval.Literal(decoded), err)
		}
	}
}

func TestTemplate_SeparatesInterpolations(t *testing.T) {
	interpolation := &ir.Expr{Code: "params.n"}
	parts := ir.Expr{Parts: []ir.Part{{Interpolation: interpolation}, {Interpolation: interpolation}, {Text: "a"}, {Text: "b"}}}
	for _, c := range []struct {
		x        ir.Expr
		expected value.Template
	}{
		{parts, value.Template{Text: []string{"", "", "ab"}, Interpolations: list{3, 3}}},
		{eval.ConstExpr("echo"), value.Template{Text: []string{"echo"}}},
		{ir.Expr{Code: "ds"}, value.Template{Text: []string{"", ""}, Interpolations: list{"2026-03-29"}}},
	} {
		actual, err := newEnv().Template(c.x)
		if diff := cmp.Diff(c.expected, actual); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	}
	if actual, err := newEnv().Eval(parts); actual != "33ab" {
		t.Errorf("actual %v, %v", actual, err)
	}
	_, err := newEnv().Eval(ir.Expr{Parts: []ir.Part{{Text: "a"}, {Interpolation: &ir.Expr{Code: "args.row.none"}}}})
	if err == nil || !strings.Contains(err.Error(), "`row.none` is nil") {
		t.Errorf("actual %v", err)
	}
}

func TestContext_RoundTripsThroughJSON(t *testing.T) {
	c := newEnv().Context
	loc, _ := c.Location()
	c.Params = record{"big": math.MaxInt, "f": 1.0, "day": c.LogicalDate.In(loc), "waits": list{time.Hour}, "none": nil}
	data, err := json.Marshal(c)
	var decoded eval.Context
	err = errors.Join(err, json.Unmarshal(data, &decoded))
	if err != nil {
		t.Fatal(err)
	}
	expected, _ := c.Values()
	if actual, err := decoded.Values(); err != nil || eval.Literal(actual) != eval.Literal(expected) {
		t.Errorf("actual %s, %v\nexpected %s", eval.Literal(actual), err, eval.Literal(expected))
	}
	for _, name := range eval.Names() {
		if _, err := value.Convert(expected[name.Name], name.Type, loc); err != nil {
			t.Errorf("%s is not of its declared type: %v", name.Name, err)
		}
	}
}

func TestParams_ValidatesOverrides(t *testing.T) {
	dag := &ir.Dag{ID: "sales", Schedule: ir.Schedule{Timezone: "Asia/Tokyo"}, Params: []ir.Param{
		{Name: "day", Type: ir.TimeType},
		{Name: "n", Type: ir.IntType, Default: json.RawMessage("3"), Where: &ir.Expr{Code: "params.n > 0"}, Meta: ir.ParamMeta{Where: "n > 0"}},
		{Name: "token", Type: ir.SecretType, Default: json.RawMessage(`"long"`), Where: &ir.Expr{Code: "len(params.token) > 3"}},
	}}
	for expected, overrides := range map[string]record{
		`{"day": date("2026-03-01T00:00:00+09:00"), "n": 3, "token": "long"}`:          {"day": "2026-03-01"},
		"param `day`: it has no default, so the run must give it a value of type time": nil,
		"dag `sales` has no param `m` (it has day, n, token)":                          {"m": 1},
		"param `n`: expected int, but got the string \"1\"":                            {"day": "2026-03-01", "n": "1"},
		"param `n`: the int 0 does not meet `n > 0`":                                   {"day": "2026-03-01", "n": 0},
		"param `token`: the value does not meet `len(params.token) > 3`":               {"day": "2026-03-01", "token": "abc"},
	} {
		params, err := eval.Params(dag, overrides)
		actual := eval.Literal(params)
		if err != nil {
			actual = err.Error()
		}
		if actual != expected {
			t.Errorf("actual %s\nexpected %s", actual, expected)
		}
	}
}
