package worker_test

import (
	"flag"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dagc/runtime/engine"
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// quotingContexts pairs scripts with their expected output, in which V is the interpolated value.
var quotingContexts = []struct{ script, expected string }{
	{`printf '%s|' §`, "V|"},
	{`printf '%s|' a§b§`, "aVbV|"},
	{`printf '%s|' "a § b"`, "a V b|"},
	{`printf '%s|' 'a § $b'`, "a V $b|"},
	{`printf '%s|' $'a\t§\tb'`, "a\tV\tb|"},
	{`printf '%s|' $"a§"`, "aV|"},
	{`printf '%s|' $§ "$§" '$§' "\$§" $'$§'`, "$V|$V|$V|$V|$V|"},
	{`printf '%s|' \§ "\§" "\\§" '\§' $'\\§' $'\§'`, `\V|\V|\V|\V|\V|\V|`},
	{`x=1; printf '%s|' $x§ "$x§"`, "1V|1V|"},
	{`x=§; y="<§>"; printf '%s|' "$x" "$y"`, "V|<V>|"},
	{`export x=§; declare y=§; a=(§ "§" [5]=§); printf '%s|' "$x" "$y" "${a[@]}"`, "V|V|V|V|V|"},
	{`declare -A m=([k§]=1); m[j§]=2; printf '%s|' "${m[k§]}" "${m["j§"]}"`, "1|2|"},
	{`printf '%s|' ${none:-a§} "${none:-§}" "${none:-"§"}" ${none:-'a§'} "${none:-'§'}"`, "aV|V|V|aV|'V'|"},
	{`x=a§b; printf '%s|' "${x#a§}" "${x%'§b'}" ${x/a§/c} "${x/#a/§}"`, "b|a|cb|VVb|"},
	{`printf '%s|' "$(printf '%s.' § "§" '§')"`, "V.V.V.|"},
	{"x=`printf '%s.' § \"§\" '§'`; printf '%s|' \"$x\" \"`printf '%s.' §`\"", "V.V.V.|V.|"},
	{"x=`y=\\`printf '%s.' §\\`; printf %s \"$y\"`; printf %s \"$x\"", "V."},
	{`cat <(printf '%s|' §)`, "V|"},
	{"cat <<END\na § \"§\" '§' $§ \\§\n§\nEND", "a V \"V\" 'V' $V \\V\nV\n"},
	{"x=a§; cat <<END\n${none:-§} ${x#a§}. $(printf %s. §)\nEND", "V . V.\n"},
	{"cat <<'END'\n$a `b` \\\n§\n\\§\nEND\necho after", "$a `b` \\\nV\n\\V\nafter\n"},
	{"cat <<-\"E D\" | cat\n\t\ta §\n\t§\n\tE D", "a V\nV\n"},
	{"cat - /dev/fd/4 <<\\A 4<<'B'\n1§\nA\n2§\nB", "1V\n2V\n"},
	{"x=$(cat <<'END'\n$§.\nEND\n); printf %s \"$x\"", "$V."},
	{`cat <<< §`, "V\n"},
	{`case a§ in a§b) echo longer;; a§) echo same;; esac; case other in §x) echo glob;; esac`, "same\n"},
	{`[[ § == § && § =~ ^§$ && other != §x && -n a§ ]] && echo same`, "same\n"},
	{`[[ a§ == @(b|a§) ]] && echo same`, "same\n"},
	{`for x in § {a,§b}; do printf '%s|' "$x"; done`, "V|a|Vb|"},
	{`f() { local x=§; printf '%s|' "$x" §; }; IFS=ab; set -u -- other; f`, "V|V|"},
	{"echo a # § '\n# §\necho b", "a\nb\n"},
	{`sh -c "printf '%s|' {{ quote(params.v) }}"; eval printf "'%s|'" {{ quote(params.v) }}`, "V|V|"},
}

// assertLiteral runs every context with one value, in one bash.
func assertLiteral(t testReporter, r *fixture, v string) {
	t.Helper()
	var script, expected []string
	for _, c := range quotingContexts {
		script = append(script, "(\n"+strings.ReplaceAll(c.script, "§", "{{ params.v }}")+"\n); printf '\\0'")
		expected = append(expected, strings.ReplaceAll(c.expected, "V", v))
	}
	workload := r.newBashWorkload(strings.Join(script, "\n"), nil)
	workload.Env.Context.Params["v"] = v
	_, log := r.runExpecting(t, workload, engine.Succeeded)
	actual := strings.Split(log, "\x00")
	for i := range quotingContexts {
		if actual[i] != expected[i] {
			t.Fatalf("%s\nwith %q\nactual   %q\nexpected %q", quotingContexts[i].script, v, actual[i], expected[i])
		}
	}
	if entries, _ := os.ReadDir(r.dir); len(entries) > 1 {
		t.Fatalf("%q made files: %v", v, entries)
	}
}

// newGlobFixture returns a fixture with one file in its directory, for a glob to match.
func newGlobFixture(t testing.TB) *fixture {
	r := newFixture(t)
	if err := os.WriteFile(r.dir+"/file", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	return r
}

var specialStrings = []string{
	`'; touch x; $(touch y) *`, "", "*", "-n", "a  b", "\nEND\nA\n", "`touch z`", `\`, `"`, "&", "~", "{a,b}", "$HOME",
	"\t", "é\u00a0", "\uFDD00\uFDD1", "]", "a[$(touch w)]", "\r", "!", "#", ")", "}",
}

func TestBash_InterpolationsAreLiteral(t *testing.T) {
	r := newGlobFixture(t)
	for _, v := range specialStrings {
		assertLiteral(t, r, v)
	}
}

func TestBash_RandomInterpolationsAreLiteral(t *testing.T) {
	for name, setting := range map[string]string{"rapid.seed": "1", "rapid.checks": "25"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			_ = f.Value.Set(setting)
		}
	}
	r := newGlobFixture(t)
	rapid.Check(t, func(t *rapid.T) {
		assertLiteral(t, r, strings.Join(rapid.SliceOfN(rapid.SampledFrom(specialStrings), 1, 6).Draw(t, "pieces"), ""))
	})
}

// FuzzInterpolations puts a value into the usual contexts. Bytes that are not UTF-8, and
// the two that bash uses as escapes of its own, must pass too.
func FuzzInterpolations(f *testing.F) {
	f.Add(specialStrings[0])
	f.Add("\x01\x7f\xff'\xc3")
	r := newGlobFixture(f)
	f.Fuzz(func(t *testing.T, v string) {
		workload := r.newBashWorkload(strings.ReplaceAll("printf '%s|' § \"§\" '§' $'§'; cat <<A; cat <<'B'\n§\nA\n§\nB", "§", "{{ params.v }}"), nil)
		workload.Env.Context.Params["v"] = v
		if strings.Contains(v, "\x00") {
			r.runExpecting(t, workload, engine.Errored)
			return
		}
		_, log := r.runExpecting(t, workload, engine.Succeeded)
		assertEqual(t, log, strings.Repeat(v+"|", 4)+strings.Repeat(v+"\n", 2))
	})
}

func TestBash_InterpolatesNonStringValues(t *testing.T) {
	r := newFixture(t)
	for script, expected := range map[string]string{
		`printf '%s|' {{ ["a b", "*", [1, 2.5]] }} "{{ ["c d", "e"] }}" '{{ ["f", "g"] }}'`: "a b|*|1|2.5|c d|e|f|g|\n",
		`set -u -- {{ [] }} "{{ [] }}"; echo $#`:                                            "0\n",
		"cat <<A; cat <<'B'\n{{ [1, 2] }}\nA\n{{ [3, 4] }}\nB":                              "1 2\n3 4\n",
		`echo {{ {a: [1]} }} {{ ds }} {{ true }}`:                                           `{"a":[1]} 2026-03-01 true` + "\n",
		`x=abcd; echo $(( 5 - {{ -3 }} )) ${x:{{ 1 }}:{{ 2 }}} {1..{{ 3 }}}; (({{ 1 }}))`:   "8 bc 1 2 3\n",
		`for ((i={{ 1 }};;)); do let j={{ 2 }}+i; echo $j; break; done`:                     "3\n",
		`echo {{ raw("'a") }} {{ "$b  c" }}{{ raw("' | tr a x") }}`:                         "x $b  c\n",
		"# nothing {{ nil }}": "",
	} {
		_, log := r.runExpecting(t, r.newBashWorkload(script, nil), engine.Succeeded)
		assertEqual(t, log, expected)
	}
}

func TestBash_RejectsInvalidInterpolations(t *testing.T) {
	r := newFixture(t)
	for script, expected := range map[string]string{
		`echo {{ "a\x00" }}`:         `the interpolation after "echo ": its value contains a NUL character`,
		`echo {{ nil }}`:             "the value is nil",
		`echo {{ raw("'") }}{{ 1 }}`: "shell syntax",
		`echo {1..{{ "$x" }}}`:       "must be an int",
	} {
		result, _ := r.runExpecting(t, r.newBashWorkload(script, nil), engine.Errored)
		assertContains(t, result.Message, expected)
	}
}

func TestBash_AcceptsLargeValuesAndScripts(t *testing.T) {
	r := newFixture(t)
	large := strings.Repeat("it's $é \n", 100_000) + "."
	workload := r.newBashWorkload("cat <<'A' | wc -c >&2\n{{ params.v }}\nA\n#"+strings.Repeat("x", 200_000)+"\nprintf %s {{ params.v }} > $DAGC_OUTPUT", ir.StringType)
	workload.Env.Context.Params["v"] = large
	result, log := r.runExpecting(t, workload, engine.Succeeded)
	assertEqual(t, result.Output == value.Value(large), true)
	assertEqual(t, strings.TrimSpace(log), "1000002")
}

func TestBash_OmitsValuesFromArgvAndEnvironment(t *testing.T) {
	r := newFixture(t)
	workload := r.newBashWorkload(`: {{ params.v }} {{ raw(params.v) }}; ps -ww -o args= -p $$; env; true`, nil)
	workload.Env.Context.Params["v"] = "telltale"
	_, log := r.runExpecting(t, workload, engine.Succeeded)
	assertContains(t, log, "pipefail")
	assertEqual(t, strings.Contains(log, "telltale"), false)
}

func TestBash_ReportsSourceLine(t *testing.T) {
	r := newFixture(t)
	for _, interpolation := range []string{"1", `raw("1")`} {
		workload := r.newBashWorkload("echo {{ "+interpolation+" }}\nno_such_program\necho never", nil)
		workload.Task.Meta.Code = ir.Span{File: "etl/sales.dag", Line: 7}
		result, _ := r.runExpecting(t, workload, engine.Errored)
		assertEqual(t, result.LogTail, "1\nsales.dag: line 8: no_such_program: command not found")
	}
}
