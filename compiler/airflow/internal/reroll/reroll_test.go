package reroll

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"dagc/compiler"
	"dagc/lang/diag"
	"dagc/lang/format"
	"dagc/stdlib"
)

var update = flag.Bool("update", false, "rewrite testdata/rerolled.dag")

func compileText(text string) *compiler.Unit {
	const path = "/project/test.dag"
	options := compiler.Options{Actions: stdlib.Actions(), Buffers: map[string][]byte{path: []byte(text)}}
	files, _ := compiler.Find(path, options.Buffers)
	return compiler.CompileEach(files, options)[0]
}

func formatText(t *testing.T, text string) string {
	t.Helper()
	formatted, problems := format.Source(diag.NewSource("test.dag", []byte(text)))
	if problems.HasErrors() {
		t.Fatalf("%s in\n%s", problems[0].Message, text)
	}
	return formatted
}

// repeat concatenates template for each of keys, which replaces KEY.
func repeat(template string, keys ...string) string {
	var out strings.Builder
	for _, key := range keys {
		out.WriteString(strings.ReplaceAll(template, "KEY", key))
	}
	return out.String()
}

var tables = []string{"users", "order_items", "events", "prices", "stock", "returns"}

func TestSource_WritesLoops(t *testing.T) {
	text := "// A header.\n\n@task count(table, rows) -> any { value = [table, rows] }\n\n"
	text += "dag stages {\n@task start {}\n@task end {}\n@task other {}\n" +
		repeat("@task extract_KEY -> string { bash = \"./extract --table KEY --day {{ ds }}\" }\n\n"+
			"// Loads one table.\n@task load_KEY {\nsql = ```\n      insert into KEY\n"+
			"      values ({{ extract_KEY.output }})\n    ```\nconn = \"db\"\nlabel = \"KEY {{ ds }}\"\n}\n\n", tables...) +
		repeat("count(table = \"KEY\", rows = extract_KEY()) as count_KEY\n", tables...) +
		"start >> [other, " + repeat("extract_KEY, ", tables...) + "]\n" +
		repeat("count_KEY >> load_KEY >> end\n", tables...) + "}\n\n"
	text += "dag product {\n"
	for _, region := range []string{"eu", "us", "apac"} {
		text += repeat("@task copy_"+region+"_KEY { bash = \"./copy "+region+" KEY\" }\n", tables...)
	}
	text += "}\n\ndag groups {\n" + repeat(
		"@group shard_KEY {\n@task a { exec = [\"run\", \"shard-KEY\"] }\n@task b {}\na >> b\n}\n\n", "08", "09", "10", "11")
	text += "}\n\ndag unrelated {\n" + repeat("@task step_KEY { bash = \"KEY --KEY\" }\n", append(tables, "a", "b", "c")...) + "}\n\n"
	text += "dag padded {\n"
	for number := 5; number < 15; number++ {
		text += fmt.Sprintf("@task part_%02d { value = %[1]d }\n", number)
	}
	text += "}\n\n"
	var numbers []string
	for number := range 20 {
		numbers = append(numbers, fmt.Sprint(number))
	}
	text += "dag chain {\n@task start {}\n" + repeat("@task step_KEY { value = KEY }\n", numbers...) +
		"start" + repeat("\n>> step_KEY", numbers...) + "\n}\n\n"
	for i, customer := range []string{"acme", "globex", "initech", "hooli", "umbrella"} {
		text += fmt.Sprintf("dag sync_%s {\nschedule = \"0 %d * * *\"\nstart_date = \"2026-01-01\"\n\n", customer, 3*i) +
			repeat("@task pull_KEY {\nbash = \"./pull "+customer+" KEY\"\nretries = 2\n}\n\n", tables[i%3:]...) + "}\n\n"
	}
	text = formatText(t, text)
	actual := formatText(t, Source(text, compileText))
	const golden = "testdata/rerolled.dag"
	if *update {
		if err := os.WriteFile(golden, []byte(actual), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if expected, _ := os.ReadFile(golden); string(expected) != actual {
		t.Errorf("the output differs from %s, which -update rewrites:\n%s", golden, actual)
	}
	if !areEquivalent(compileText(text), compileText(actual)) {
		t.Error("the formatted output is not equivalent to the input")
	}
}

func TestSource_KeepsDagWhoseLoopCompilesDifferently(t *testing.T) {
	// In a loop the argument becomes a reference, which adds no edge from an ancestor.
	unsafeDag := formatText(t, "dag unsafe {\n"+repeat("@task a_KEY -> int { value = 1 }\n@task b_KEY {}\n"+
		"use(a_KEY()) as c_KEY\na_KEY >> b_KEY >> c_KEY\n", tables...)+"}\n")
	safeDag := "dag safe {\n" + repeat("@task a_KEY {\nbash = \"./run KEY\"\nretries = 1\n}\n", tables...) + "}\n"
	actual := formatText(t, Source(formatText(t, "@task use(x) { value = x }\n\n"+unsafeDag+safeDag), compileText))
	if !strings.Contains(actual, unsafeDag) || strings.Count(actual, "for ") != 1 {
		t.Errorf("expected a loop only in the dag `safe`, actual:\n%s", actual)
	}
}

func TestAreEquivalent_DetectsEachDifference(t *testing.T) {
	const original = "dag d {\n// Doc.\n@task a { bash = \"echo x {{ ds }}\"; label = \"x{{ ds }}\" }\n@task b {}\na >> b\n}"
	for _, c := range []struct {
		old, replacement string
		expected         bool
	}{
		{"echo x", `echo {{ raw("x") }}`, true},
		{`"x{{`, `"{{ "x" }}{{`, true},
		{"echo x", `echo {{ "x" }}`, false},
		{"echo x", `echo {{ raw("y") }}`, false},
		{`"x{{`, `"{{ "y" }}{{`, false},
		{"a >> b", "b >> a", false},
		{"b {}", "b { retries = 1 }", false},
		{"Doc", "Other", false},
		{"dag d {", "dag d {\nmax_active_runs = 3", false},
	} {
		rewritten := strings.Replace(original, c.old, c.replacement, 1)
		if actual := areEquivalent(compileText(original), compileText(rewritten)); actual != c.expected {
			t.Errorf("with %s: actual %v, expected %v", c.replacement, actual, c.expected)
		}
	}
}
