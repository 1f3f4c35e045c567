package value_test

import (
	"math"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

type (
	list   = []value.Value
	record = map[string]value.Value
)

func loadLocation(t *testing.T, name string) *time.Location {
	t.Helper()
	loc, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return loc
}

// formatResult writes a result as JSON, or as "error: " and its message.
func formatResult(v value.Value, err error) string {
	var data []byte
	if err == nil {
		data, err = value.ToJSON(v)
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return string(data)
}

func TestJSON_DecodesAndEncodes(t *testing.T) {
	deepest := strings.Repeat("[", ir.MaxNesting) + "1" + strings.Repeat("]", ir.MaxNesting)
	for text, expected := range map[string]string{
		`[9223372036854775807, -9223372036854775808]`: `[9223372036854775807,-9223372036854775808]`,
		`[1.0, 1e2, 1, 0.1, 1e21, 1e-7]`:              `[1.0,100.0,1,0.1,1e+21,1e-07]`,
		`18446744073709551616`:                        "error: the whole number 18446744073709551616 does not fit in 64 bits, and would lose digits; pass it as a string",
		`100000000000000000000`:                       `100000000000000000000.0`,
		"\ufeff{\"b\": \"<é&>\",\r\n\"a\": null}\r\n": `{"a":null,"b":"<é&>"}`,
		`"\u0001\n\"\\"`:                              `"\u0001\n\"\\"`,
		deepest:                                       deepest,
		"[" + deepest + "]":                           "error: the value is nested more than 200 levels deep",
		`1e999`:                                       "error: the number 1e999 is too large for a float",
		" ":                                           "error: invalid JSON: the text is empty",
		`{"a": `:                                      "error: invalid JSON at byte 7: the text ends in the middle of a value",
		`1 2`:                                         "error: invalid JSON at byte 3: more text follows the value",
		"\"\xff\"":                                    "error: invalid JSON: the text is not UTF-8",
	} {
		if actual := formatResult(value.FromJSON([]byte(text))); actual != expected {
			t.Errorf("%q: actual %s, expected %s", text, actual, expected)
		}
	}
	for _, v := range []value.Value{math.NaN(), list{math.Inf(1)}, "\xff", record{"\xff": 1}, value.Raw("x"), int32(1)} {
		if data, err := value.ToJSON(v); err == nil {
			t.Errorf("%#v was written as %s", v, data)
		}
	}
}

func newValueGenerator(depth int) *rapid.Generator[value.Value] {
	kinds := []*rapid.Generator[value.Value]{rapid.Int().AsAny(), rapid.Float64().AsAny(), rapid.String().AsAny(), rapid.Bool().AsAny()}
	if depth > 0 {
		inner := newValueGenerator(depth - 1)
		kinds = append(kinds, rapid.SliceOfN(inner, 0, 4).AsAny(), rapid.MapOfN(rapid.String(), inner, 0, 4).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func TestJSON_RoundTrips(t *testing.T) {
	values := newValueGenerator(3)
	for seed := range 500 {
		v := values.Example(seed)
		decoded, err := value.FromJSON([]byte(formatResult(v, nil)))
		if diff := cmp.Diff(v, decoded); err != nil || diff != "" {
			t.Fatalf("seed %d: %v\n%s", seed, err, diff)
		}
	}
}

func TestParse_ConvertsToDeclaredType(t *testing.T) {
	user := ir.RecordOf(ir.Field{Name: "id", Type: ir.IntType}, ir.Field{Name: "seen", Type: ir.TimeType.OrNil()})
	login := ir.RecordOf(ir.Field{Name: "token", Type: ir.SecretType})
	region := ir.EnumOf("eu", "us")
	for _, c := range []struct {
		text     string
		t        *ir.Type
		expected string
	}{
		{" 12 ", ir.StringType, `" 12 "`},
		{"null", ir.StringType.OrNil(), `"null"`},
		{"12\r\n", ir.IntType, `12`},
		{"12.0", ir.IntType, `12`},
		{"12", ir.FloatType, `12.0`},
		{"", ir.IntType.OrNil(), `null`},
		{"null", ir.TimeType.OrNil(), `null`},
		{"eu\r", region, `"eu"`},
		{"90m", ir.DurationType, `"1h30m"`},
		{"2026-07-01", ir.TimeType, `"2026-07-01T00:00:00+02:00"`},
		{`[{"id": 1, "more": true}]`, ir.ListOf(user), `[{"id":1,"more":true,"seen":null}]`},
		{`{"id": 1, "seen": "2026-01-01T00:00:00Z"}`, user, `{"id":1,"seen":"2026-01-01T01:00:00+01:00"}`},
		{"12.5", ir.IntType, "error: expected int, but got the float 12.5"},
		{"10000000000000000000", ir.IntType, "error: expected int, but got the float 10000000000000000000.0, which is too large to be an exact int"},
		{"True", ir.BoolType, `error: expected true or false, but got "True"`},
		{"asia", region, `error: expected "eu" | "us", but got the string "asia"`},
		{`{"a": [{"id": 1}, {"id": "2"}]}`, ir.MapOf(ir.ListOf(user)), `error: at a[1].id: expected int, but got the string "2"`},
		{`{"c": "x", "a b": "y", "d": "z"}`, ir.MapOf(ir.IntType), `error: at ["a b"]: expected int, but got the string "y"`},
		{`[{"ID": 1}]`, ir.ListOf(user), "error: at [0]: the field `id` is missing (found ID)"},
		{`{"id": null}`, user, "error: at id: expected int, but got nil"},
		{`{"token": 1234}`, login, "error: at token: expected secret, but got an int"},
		{`hunter2`, login, "error: expected {token: secret}, but the text is not valid JSON"},
	} {
		if actual := formatResult(value.Parse(c.text, c.t, loadLocation(t, "Europe/Paris"))); actual != c.expected {
			t.Errorf("%q as %s: actual %s, expected %s", c.text, c.t, actual, c.expected)
		}
	}
}

func TestConvert_SharesInputWithoutMutation(t *testing.T) {
	input := list{record{"n": 1}, record{"n": 2}}
	converted, err := value.Convert(input, ir.ListOf(ir.MapOf(ir.IntType)), time.UTC)
	if err != nil || &converted.(list)[0] != &input[0] {
		t.Errorf("a value that fits was copied: %v", err)
	}
	if actual := formatResult(value.Convert(input, ir.ListOf(ir.MapOf(ir.FloatType)), time.UTC)); actual != `[{"n":1.0},{"n":2.0}]` {
		t.Errorf("actual %s", actual)
	}
	if actual := formatResult(input, nil); actual != `[{"n":1},{"n":2}]` {
		t.Errorf("the input became %s", actual)
	}
}

func TestParseTime_AcceptsISO8601(t *testing.T) {
	for _, c := range [][3]string{
		{"Europe/Paris", "20260301", "2026-03-01T00:00:00+01:00"},
		{"Europe/Paris", "2026-03-01 06:30", "2026-03-01T06:30:00+01:00"},
		{"Europe/Paris", "2026-03-01T06:30:00.25", "2026-03-01T06:30:00.25+01:00"},
		{"Europe/Paris", "2026-03-01 06:30:00+00", "2026-03-01T07:30:00+01:00"},
		{"Europe/Paris", "2026-03-01 06:30:00 -0500", "2026-03-01T12:30:00+01:00"},
		{"Europe/Paris", "2026-03-29T02:30:00", "2026-03-29T03:30:00+02:00"},
		{"America/New_York", "2026-03-08T02:30:00", "2026-03-08T03:30:00-04:00"},
		{"America/New_York", "2026-11-01T01:30:00", "2026-11-01T01:30:00-05:00"},
		{"America/Havana", "2026-11-01", "2026-11-01T00:00:00-04:00"},
		{"America/Sao_Paulo", "2018-11-04", "2018-11-04T01:00:00-02:00"},
	} {
		if actual := formatResult(value.ParseTime(c[1], loadLocation(t, c[0]))); actual != `"`+c[2]+`"` {
			t.Errorf("%s in %s: actual %s, expected %s", c[1], c[0], actual, c[2])
		}
	}
	for _, text := range []string{"", "2026-02-30", "01/03/2026", "2026-03-01T25:00"} {
		if actual, err := value.ParseTime(text, time.UTC); err == nil {
			t.Errorf("%q was read as %v", text, actual)
		}
	}
}

func TestText_FormatsTemplates(t *testing.T) {
	fragment := value.Template{Text: []string{"a ", " ", " ", ""}, Interpolations: list{value.Raw("'"), list{"x", nil}, 2.0}}
	if actual, err := value.Text(fragment); actual != `a ' ["x",null] 2.0` {
		t.Errorf("actual %q, %v", actual, err)
	}
	for _, v := range []value.Value{nil, value.Ident{"t"}, value.Template{Text: []string{"", ""}, Interpolations: list{nil}}} {
		if actual, err := value.Text(v); err == nil {
			t.Errorf("%#v gave %q", v, actual)
		}
	}
}

func TestSecrets_FindsNestedValues(t *testing.T) {
	typ := ir.ListOf(ir.RecordOf(ir.Field{Name: "user", Type: ir.StringType}, ir.Field{Name: "keys", Type: ir.MapOf(ir.SecretType.OrNil())}))
	v := list{record{"user": "ann", "extra": "x", "keys": record{"a": "s1", "b": nil, "c": "s2"}}}
	if diff := cmp.Diff([]string{"s1", "s2"}, value.Secrets(v, typ)); diff != "" {
		t.Error(diff)
	}
}
