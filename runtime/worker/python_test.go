package worker_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dagc/runtime/engine"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/spec/testutil/testenv"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// forEachPython runs test with the oldest supported and the newest Python.
func forEachPython(t *testing.T, test func(t *testing.T, r *fixture)) {
	t.Parallel()
	for _, version := range []string{"3.8", "3.15"} {
		t.Run(version, func(t *testing.T) {
			r := newFixture(t)
			r.interpreter = testenv.RequireProgram(t, "install Python "+version+", as .ci/run does", "python"+version)
			test(t, r)
		})
	}
}

func TestPython_ConvertsInputs(t *testing.T) {
	forEachPython(t, func(t *testing.T, r *fixture) {
		workload := r.newPythonWorkload(`import sys
text = """a
  b"""
assert not {"json", "logging", "re", "traceback"} & (set(sys.modules) - set(bare)), sys.modules
return [text, repr(at), repr(row), big, ctx.ds, ctx.params["p"], ctx.logical_date.isoformat()]`, ir.AnyType)
		bare, _ := r.runExpecting(t, r.newWorkload("exec", newCodeExpr(`["`+r.interpreter+`", "-c", "import sys; print(str(list(sys.modules)).replace(chr(39), chr(34)))"]`), ir.AnyType), engine.Succeeded)
		workload.Env.Context.Params["p"] = "é\x00"
		workload.Task.Args = []ir.Arg{
			{Name: "bare", Type: ir.AnyType, Value: eval.ConstExpr(bare.Output)},
			{Name: "at", Type: ir.TimeType, Value: newCodeExpr(`"2026-07-01T06:00:00"`)},
			{Name: "row", Type: ir.MapOf(ir.ListOf(ir.DurationType)), Value: newCodeExpr(`{waits: ["90s"]}`)},
			{Name: "big", Type: ir.IntType, Value: newCodeExpr("9007199254740993")},
		}
		result, _ := r.runExpecting(t, workload, engine.Succeeded)
		assertEqual(t, string(result.JSON), `["a\n  b","datetime.datetime(2026, 7, 1, 6, 0, tzinfo=datetime.timezone(datetime.timedelta(seconds=7200)))",`+
			`"{'waits': [datetime.timedelta(seconds=90)]}",9007199254740993,"2026-03-01","é\u0000","2026-03-01T02:00:00+01:00"]`)
	})
}

func TestPython_ConvertsOutputs(t *testing.T) {
	forEachPython(t, func(t *testing.T, r *fixture) {
		result, log := r.runExpecting(t, r.newPythonWorkload(`import collections, dataclasses, datetime as dt, decimal, enum, os, pathlib, sys
print("one"); print("two", file=sys.stderr); os.system("echo three"); print("four")
@dataclasses.dataclass
class Row:
    exact: decimal.Decimal
    at: dt.datetime
    wait: dt.timedelta
    rest: list
Color = enum.Enum("Color", {"RED": "red"})
rest = [decimal.Decimal("2.5"), {3, 1}, (1.0, None), {1: dt.date(2026, 1, 2)}, collections.namedtuple("P", "x")(1), Color.RED, pathlib.Path("a/b"), range(2)]
return Row(decimal.Decimal("1.10"), dt.datetime(2026, 1, 1), dt.timedelta(days=-1, hours=1), rest)`,
			ir.RecordOf(ir.Field{Name: "exact", Type: ir.StringType}, ir.Field{Name: "at", Type: ir.TimeType}, ir.Field{Name: "wait", Type: ir.DurationType}),
		), engine.Succeeded)
		assertEqual(t, log, "one\ntwo\nthree\nfour\n")
		assertEqual(t, string(result.JSON), `{"at":"2026-01-01T00:00:00+01:00","exact":"1.10",`+
			`"rest":[2.5,[1,3],[1.0,null],{"1":"2026-01-02"},{"x":1},"red","a/b",[0,1]],"wait":"-23h"}`)
	})
}

func TestPython_MapsExitsToOutcomes(t *testing.T) {
	forEachPython(t, func(t *testing.T, r *fixture) {
		for _, c := range []struct {
			body    string
			outcome engine.Outcome
			message string
		}{
			{"try: ctx.skip('no rows')\nexcept Exception: pass", engine.SelfSkip, "no rows"},
			{"ctx.fail('bad data')", engine.Fatal, "bad data"},
			{"raise SystemExit(3)", engine.Errored, "exit code 3"},
			{"import os; os._exit(0)", engine.Errored, "ended before the function returned"},
			{"return {'a': [object()]}", engine.Errored, "the return value at ['a'][0]: a value of type object cannot be an output"},
			{"return [float('nan')]", engine.Errored, "nan is not a finite number"},
			{"x = []; x.append(x); return x", engine.Errored, "it holds itself"},
			{"return ctx.dss", engine.Errored, "ctx has no 'dss'"},
			{"# nothing", engine.Succeeded, ""},
		} {
			result, _ := r.runExpecting(t, r.newPythonWorkload(c.body, ir.AnyType), c.outcome)
			assertContains(t, result.Message, c.message)
		}
		r.runExpecting(t, r.newPythonWorkload("return object()", nil), engine.Succeeded)
		r.runExpecting(t, withRole(ir.RoleSensor, r.newPythonWorkload("return False", nil)), engine.NotReady)
	})
}

func TestPython_TracebackNamesSourceLine(t *testing.T) {
	forEachPython(t, func(t *testing.T, r *fixture) {
		for body, expected := range map[string][]string{
			"x = 0\nreturn 1 / x": {"ZeroDivisionError: division by zero (sales.dag:11)", `File "sales.dag", line 11, in task`, "return 1 / x"},
			"x = 0\nreturn x x":   {"(sales.dag:11)", `File "sales.dag", line 11`, "return x x"},
		} {
			workload := r.newPythonWorkload(body, nil)
			workload.Task.Meta.Code = ir.Span{File: "sales.dag", Line: 10}
			result, _ := r.runExpecting(t, workload, engine.Errored)
			assertContains(t, result.Message, expected[0])
			assertContains(t, result.LogTail, expected[1:]...)
			assertEqual(t, strings.Contains(result.LogTail, "<dagc>"), false)
		}
	})
}

func TestPython_CallsImportedFunction(t *testing.T) {
	forEachPython(t, func(t *testing.T, r *fixture) {
		assertEqual(t, os.Mkdir(filepath.Join(r.dir, "etl"), 0o700), nil)
		assertEqual(t, os.WriteFile(filepath.Join(r.dir, "etl", "jobs.py"), []byte(`
def double(n): return 2 * n
async def dated(*, ctx, n): return [ctx.ds, n]
def broken(n): raise KeyError(n)
`), 0o600), nil)
		call := func(target string) *worker.Workload {
			workload := r.newWorkload("python_callable", eval.ConstExpr(target), ir.AnyType)
			workload.Task.Args = []ir.Arg{{Name: "n", Type: ir.IntType, Value: newCodeExpr("2")}}
			workload.Task.Fields["cwd"] = parseTemplate("/")
			return workload
		}
		for target, expected := range map[string]string{"etl.jobs:double": "4", "etl.jobs:dated": `["2026-03-01",2]`} {
			result, _ := r.runExpecting(t, call(target), engine.Succeeded)
			assertEqual(t, string(result.JSON), expected)
		}
		for target, expected := range map[string]string{"etl.jobs:broken": "KeyError: 2 (etl/jobs.py:4)", "etl.none:f": "No module named 'etl.none'"} {
			result, _ := r.runExpecting(t, call(target), engine.Errored)
			assertContains(t, result.Message, expected)
		}
	})
}

func TestPython_PreservesDecimalPrecision(t *testing.T) {
	forEachPython(t, func(t *testing.T, r *fixture) {
		const body = `return list(map(__import__("decimal").Decimal, ["0.1", "3.0", "1234567890123456.789", "1e20"]))`
		result, _ := r.runExpecting(t, r.newPythonWorkload(body, ir.AnyType), engine.Succeeded)
		assertEqual(t, string(result.JSON), `[0.1,3,"1234567890123456.789",100000000000000000000.0]`)
	})
}

func TestPython_RoundTripsSmallLargeAndDeepArguments(t *testing.T) {
	forEachPython(t, func(t *testing.T, r *fixture) {
		assertEqual(t, os.WriteFile(filepath.Join(r.dir, "json.py"), []byte("raise SystemExit(9)"), 0o600), nil)
		const scalars = `null,true,false,-1.5e-7,"\"\\/\u0000\r\n\u2028é😀<"`
		for _, text := range []string{
			"[" + scalars + "]",
			"[" + strings.Repeat(scalars+",", 1000) + "1]",
			strings.Repeat("[", 120) + strings.Repeat("]", 120),
		} {
			argument := testenv.Must(value.FromJSON([]byte(text)))
			workload := r.newPythonWorkload("return argument", ir.AnyType)
			workload.Task.Args = []ir.Arg{{Name: "argument", Type: ir.AnyType, Value: eval.ConstExpr(argument)}}
			result, _ := r.runExpecting(t, workload, engine.Succeeded)
			assertEqual(t, string(result.JSON), string(testenv.Must(value.ToJSON(argument))))
		}
	})
}

func TestPython_LogsInfoRecords(t *testing.T) {
	forEachPython(t, func(t *testing.T, r *fixture) {
		for body, expected := range map[string]string{
			`logging.getLogger("job").info("a"); logging.getLogger("job").debug("b")`:        "INFO:job:a\n",
			`logging.info("a"); logging.getLogger("job").info("b")`:                          "INFO:root:a\nINFO:job:b\n",
			`logging.basicConfig(level="DEBUG", format="<%(message)s>"); logging.debug("a")`: "<a>\n",
			`logging.basicConfig(level="WARNING"); logging.info("a")`:                        "",
		} {
			_, actual := r.runExpecting(t, r.newPythonWorkload("import logging; "+body, nil), engine.Succeeded)
			assertEqual(t, actual, expected)
		}
	})
}
