package worker_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/conn"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

func withRole(role ir.Role, workload *worker.Workload) *worker.Workload {
	workload.Task.Role = role
	return workload
}

func TestRun_InterpretsResultByRole(t *testing.T) {
	r := newFixture(t)
	for workload, expected := range map[*worker.Workload]string{
		r.newBashWorkload("echo ' a.b '", nil):                 "[a.b]",
		r.newBashWorkload(`echo '["a", "b"]'`, nil):            "[a b]",
		r.newBashWorkload("true", nil):                         "[]",
		r.newWorkload("value", newCodeExpr(`"a"`), ir.AnyType): "[a]",
	} {
		result, _ := r.runExpecting(t, withRole(ir.RoleBranch, workload), engine.Succeeded)
		assertEqual(t, fmt.Sprint(result.Choice), expected)
	}
	r.runExpecting(t, withRole(ir.RoleBranch, r.newWorkload("value", newCodeExpr("[1]"), nil)), engine.Errored)

	for script, halt := range map[string]bool{"echo false": true, "echo true": false} {
		result, _ := r.runExpecting(t, withRole(ir.RoleShortCircuit, r.newBashWorkload(script, nil)), engine.Succeeded)
		assertEqual(t, result.Halt, halt)
	}
	r.runExpecting(t, withRole(ir.RoleShortCircuit, r.newBashWorkload("echo maybe", nil)), engine.Errored)

	for workload, expected := range map[*worker.Workload]engine.Outcome{
		r.newBashWorkload("false", nil):                        engine.NotReady,
		r.newBashWorkload("echo false", ir.BoolType):           engine.Succeeded,
		r.newBashWorkload("exit 99", nil):                      engine.SelfSkip,
		r.newWorkload("value", newCodeExpr("nil"), ir.IntType): engine.NotReady,
		r.newWorkload("value", newCodeExpr("false"), nil):      engine.NotReady,
		r.newWorkload("value", newCodeExpr("{a: 0}"), nil):     engine.Succeeded,
	} {
		r.runExpecting(t, withRole(ir.RoleSensor, workload), expected)
	}
}

func TestRun_FalseWhenSuppressesParameterErrors(t *testing.T) {
	r := newFixture(t)
	for when, expected := range map[string]engine.Outcome{"args.n > 1": engine.WhenFalse, "true": engine.Errored, "args.bad > 1": engine.Errored} {
		workload := r.newBashWorkload("true", nil)
		workload.Task.When = new(newCodeExpr(when))
		workload.Task.Args = []ir.Arg{{Name: "bad", Type: ir.IntType, Value: newCodeExpr("[][0]")}, {Name: "n", Type: ir.IntType, Value: newCodeExpr("1")}}
		if result, _ := r.runExpecting(t, workload, expected); expected == engine.Errored {
			assertContains(t, result.Message, "the parameter `bad`")
		}
	}
}

func TestRun_MapsControlErrorsToOutcomes(t *testing.T) {
	var controlErr error
	r := newFixture(t, &action.Action{
		Keys: []action.Key{{Name: "probe", Type: ir.IntType}},
		Run: func(context.Context, *action.Try) (value.Value, error) {
			if controlErr == nil {
				panic("boom")
			}
			return nil, fmt.Errorf("wrapped: %w", controlErr)
		},
	})
	runWithError := func(err error, expected engine.Outcome) worker.Result {
		controlErr = err
		result, _ := r.runExpecting(t, r.newWorkload("probe", newCodeExpr("1"), nil), expected)
		return result
	}
	assertContains(t, runWithError(nil, engine.Errored).Message, "the `probe` action panicked: boom")
	assertEqual(t, runWithError(action.Fatal{Err: errors.New("no")}, engine.Fatal).Message, "wrapped: no")
	assertEqual(t, runWithError(action.RetryAfter{Err: errors.New("busy"), Delay: time.Hour}, engine.Errored).NotBefore, r.now.Add(time.Hour))
	assertEqual(t, runWithError(action.Deferred{Until: r.now}, engine.Defer).Deadline, r.now)
	runWithError(action.NotReady{}, engine.Errored)
	r.runExpecting(t, r.newWorkload("unheard_of", newCodeExpr("1"), nil), engine.Fatal)
}

func TestRun_OutputMatchesStoredForm(t *testing.T) {
	r := newFixture(t)
	result, _ := r.runExpecting(t, r.newWorkload("value", newCodeExpr("logical_date"), ir.AnyType), engine.Succeeded)
	assertEqual(t, result.Output, value.Value("2026-03-01T02:00:00+01:00"))
	result, _ = r.runExpecting(t, r.newWorkload("value", newCodeExpr(`repeat("x", 17000000)`), ir.StringType), engine.Errored)
	assertContains(t, result.Message, "the limit is 16 MiB")
}

func TestRun_MasksSecrets(t *testing.T) {
	const secret = "hunter2 it's \"q\"&é\nsecond-line"
	r := newFixture(t)
	workload := r.newBashWorkload(`x={{ secrets.s }}; printf %s "${x:0:4}"; sleep 0.02; echo between >&2; echo "${x:4}"
		printf '%q\n' "$x" >&2; declare -p x; echo "$x" | sed 's/^/> /'; echo {{ toJSON(secrets.s) }} {{ conns.db.uri }} {{ vars.api_key }}
		set -x; echo {{ task("up").output }} > /dev/null; echo {{ args.a }}`, ir.IntType)
	workload.Task.Args = []ir.Arg{{Name: "a", Type: ir.StringType, Value: newCodeExpr(`"is " + secrets.s`)}}
	workload.Task.Label = new(newCodeExpr("secrets.s"))
	workload.Env.Secrets, workload.Env.Vars = map[string]string{"s": secret}, map[string]string{"api_key": "hunter3"}
	workload.Conns = map[string]conn.Connection{"db": {Type: "postgres", Host: "db", Login: "me", Password: "hunter4/@"}}
	workload.Env.Tasks, workload.Secrets = map[string]eval.Result{"up": {Output: "hunter5"}}, []string{"hunter5"}
	var live strings.Builder
	workload.LiveLog = func(line []byte) { live.Write(line) }
	result, log := r.runExpecting(t, workload, engine.Errored)
	assertContains(t, log, "postgres://me:***@db", "> ***\n> ***\n")
	// Like Result.Secrets, DerivedSecrets is input for the scheduler's masker, and is never displayed.
	if len(result.DerivedSecrets) != 1 {
		t.Errorf("expected only the result of toJSON, actual %q", result.DerivedSecrets)
	}
	result.DerivedSecrets = nil
	if combinedText := fmt.Sprint(result, log, live.String()); strings.Contains(combinedText, "hunt") || strings.Contains(combinedText, "second-line") {
		t.Fatal(combinedText)
	}
}

func TestRun_MasksSecretsInBranchChoice(t *testing.T) {
	r := newFixture(t)
	workload := withRole(ir.RoleBranch, r.newWorkload("value", newCodeExpr(`["load_lake", "lake!"]`), nil))
	workload.Secrets, workload.DownstreamIDs = []string{"lake"}, []string{"load_lake"}
	result, _ := r.runExpecting(t, workload, engine.Succeeded)
	assertEqual(t, fmt.Sprint(result.Choice), "[load_lake ***!]")
}

func TestRun_MasksSecretOutput(t *testing.T) {
	r := newFixture(t)
	token := ir.RecordOf(ir.Field{Name: "token", Type: ir.SecretType})
	result, log := r.runExpecting(t, r.newBashWorkload(`echo got a/b-token >&2; echo '{"token": "a\/b-token"}'`, token), engine.Succeeded)
	assertEqual(t, fmt.Sprint(result.Output, result.Secrets), "map[token:a/b-token] [a/b-token]")
	assertEqual(t, log, "got ***\n***\n")

	result, log = r.runExpecting(t, r.newBashWorkload(`echo b-token; false`, ir.SecretType), engine.Errored)
	assertEqual(t, strings.Contains(log+result.LogTail, "b-token"), false)

	for stdout, expected := range map[string]*ir.Type{`known:new-token`: ir.SecretType, `{"token": "known:new-token"}`: token} {
		workload := r.newBashWorkload("echo known:new-token >&2; echo '"+stdout+"'", expected)
		workload.Secrets = []string{"known"}
		_, log = r.runExpecting(t, workload, engine.Succeeded)
		assertEqual(t, log, "***\n***\n")
	}

	workload := r.newWorkload("value", newCodeExpr(`{url: "https://x/" + secrets.a}`), ir.AnyType)
	workload.Env.Secrets = map[string]string{"a": "hunter2", "b": "unused"}
	result, _ = r.runExpecting(t, workload, engine.Succeeded)
	assertEqual(t, fmt.Sprint(result.Secrets), "[hunter2]")
}

func TestRun_TruncatesRendering(t *testing.T) {
	r := newFixture(t)
	workload := r.newBashWorkload(`: {{ args.text }} {{ args.list }} the end`, nil)
	workload.Task.Args = []ir.Arg{
		{Name: "text", Type: ir.StringType, Value: newCodeExpr(`repeat("hunter2", 10000)`)},
		{Name: "list", Type: ir.ListOf(ir.IntType), Value: newCodeExpr("1..5000")},
	}
	workload.Secrets = []string{"hunter2"}
	result, _ := r.runExpecting(t, workload, engine.Succeeded)
	assertContains(t, result.Rendering.Fields[0].Text, " 1 2 3 ", "more' the end")
	for _, field := range append(result.Rendering.Args, result.Rendering.Fields...) {
		assertEqual(t, len(field.Text) <= worker.MaxRenderedBytes && !strings.Contains(field.Text, "hu"), true)
	}
}

func TestDryRun_RendersPlaceholders(t *testing.T) {
	r := newFixture(t)
	workload := r.newBashWorkload(`./load {{ params.v }} "{{ params.v }}" '{{ params.v }}' {{ ds }} {{ args.n ?? 0 }} {{ task("a.b").output.x }} {{ vars.none }}`, nil)
	workload.Task.Args = []ir.Arg{{Name: "n", Type: ir.IntType, Value: newCodeExpr("each[0]")}}
	workload.Env.Context.Params["v"] = "it's $5"
	preview, err := r.DryRun(workload)
	assertContains(t, fmt.Sprint(err), `the variable "none" is not set`)
	assertEqual(t, fmt.Sprint(preview.Args), "[{n {{ each[0] }}}]")
	assertEqual(t, preview.Fields[0].Text, `./load 'it'\''s $5' "it's \$5" 'it'\''s $5' 2026-03-01 {{ n ?? 0 }} {{ a.b.output.x }} {{ vars.none }}`)

	workload.Task.When = new(newCodeExpr(`ds < "2000"`))
	preview, _ = r.DryRun(workload)
	assertEqual(t, preview.Skipped, true)
}

// singleEntryCache is a cache of one entry.
type singleEntryCache struct{ entry *worker.CacheEntry }

func (c *singleEntryCache) Lookup(context.Context, string) (*worker.CacheEntry, error) {
	return c.entry, nil
}

func TestCache_HitsUntilKeyChangesOrEntryExpires(t *testing.T) {
	r, cache := newFixture(t), &singleEntryCache{}
	write := func(name, text string) {
		path := filepath.Join(r.dir, name)
		assertEqual(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)), nil)
	}
	script, n := "echo {{ params.n }}", 1
	run := func(expected string) {
		t.Helper()
		workload := r.newBashWorkload(script, ir.IntType)
		workload.Task.Cache, workload.Task.Sources, workload.Cache = ir.Duration(time.Hour), new(newCodeExpr(`["./src/**/*.sql", "data"]`)), cache
		workload.Env.Context.Params["n"], workload.Env.Context.Params["unread"] = n, r.workloadCount
		result, log := r.runExpecting(t, workload, engine.Succeeded)
		assertContains(t, log, expected)
		assertEqual(t, result.Output, value.Value(n))
		assertEqual(t, result.Cached, result.CacheKey == "")
		if !result.Cached {
			cache.entry = &worker.CacheEntry{Key: result.CacheKey, RunID: "r1", At: r.now, JSON: result.JSON}
		}
	}
	write("src/a/q.sql", "1")
	run(`no file matches "data"`)
	write("src/a/q.sql", "1")
	write("src/notes.txt", "")
	run("cache hit")
	write("src/a/q.sql", "2")
	run("cache miss: the files in `sources` changed since run r1")
	write("data/deep/rows.csv", "")
	run("the files in `sources` changed")
	write("elsewhere/linked.csv", "")
	assertEqual(t, os.Symlink("../elsewhere", filepath.Join(r.dir, "data/link")), nil)
	run("the files in `sources` changed")
	assertEqual(t, os.Symlink("nothing", filepath.Join(r.dir, "data/.#lock")), nil)
	write("data/__pycache__/x.pyc", "")
	run("cache hit")
	n = 2
	run("cache miss: its inputs changed")
	script += " "
	run("the task's definition")
	r.now = r.now.Add(2 * time.Hour)
	run("is 2h old, and `cache` is 1h")
}
