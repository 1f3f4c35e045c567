package controller_test

import (
	"slices"
	"strings"
	"testing"

	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

func skipUnlessMySQL(t *testing.T) {
	if !strings.HasPrefix(testdb.NewRerunSchema(t), "mysql") {
		t.Skip("TestOnMariaDB runs this")
	}
}

func TestLoad_ReportsTaskIDTooLongForMySQL(t *testing.T) {
	skipUnlessMySQL(t)
	groups := strings.Repeat("@group "+strings.Repeat("g", 240)+" { ", 7)
	f := newFixture(t, "dag long { "+groups+`@task t { bash = "true" }`+strings.Repeat(" }", 8))
	importErrors := testenv.Must(f.store.ListImportErrors(t.Context(), store.ImportErrorFilter{})).Items
	if len(importErrors) != 1 || !strings.Contains(importErrors[0].Report, "has 1688 bytes") {
		t.Errorf("actual import errors %v", importErrors)
	}
}

func TestLoad_ReportsDagTooLargeForMySQL(t *testing.T) {
	skipUnlessMySQL(t)
	const source = `dag d { @task t { bash = "true" } }`
	f := newFixture(t, source)
	expectedVersion := testenv.Must(f.store.GetDag(t.Context(), "d")).Version
	oversizedText := strings.Repeat("x", 65<<20)

	largeDag := compileFile(`dag d { @task edited { bash = "true" } }`)
	largeDag.Dags[0].Tasks[0].Meta.Doc = oversizedText
	largeSource := compileFile(source)
	largeSource.Sources[largeSource.Dags[0].Meta.Files[0]] = oversizedText
	for expected, file := range map[string]request.File{"the compiled dag `d`": largeDag, "the file ": largeSource} {
		f.loadFiles(file)
		importErrors := testenv.Must(f.store.ListImportErrors(t.Context(), store.ImportErrorFilter{})).Items
		if len(importErrors) != 1 || !strings.Contains(importErrors[0].Report, expected) {
			t.Errorf("actual import errors %v, expected one that contains %q", importErrors, expected)
		}
		assertEqual(t, "version", testenv.Must(f.store.GetDag(t.Context(), "d")).Version, expectedVersion)
	}
}

func TestMapping_FailsOnListTooLargeForMySQL(t *testing.T) {
	skipUnlessMySQL(t)
	f := newFixture(t, `dag d {
  @task part -> string { value = repeat("x", 1000000) }
  @task mapped(text: string) { bash = "true"; env = {TEXT: text} }
  mapped(each map(1..68, part.output))
}`)
	f.sendRequest(request.Trigger{DagID: "d"})
	f.finishAll()
	run := f.listRuns("d")[0]
	assertEqual(t, "state", run.Status.State, engine.RunFailed)
	instances := testenv.Must(f.store.LoadInstances(t.Context(), run.ID))
	mapped := instances[slices.IndexFunc(instances, func(i engine.Instance) bool { return i.Task == "mapped" })]
	if !strings.Contains(mapped.Message, "max_allowed_packet") {
		t.Errorf("actual message %q, expected one that names max_allowed_packet", mapped.Message)
	}
}
