package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"dagc/spec/ir"
	"dagc/spec/testutil/testenv"
	"dagc/stdlib/dbt"
	"dagc/stdlib/value"
)

// dbtSelections contains pairs of --select and --exclude.
var dbtSelections = [][2]string{
	{"", ""}, {"orders", ""}, {"shop.orders", ""}, {"staging", ""}, {"stg_*", "nothing"}, {"+revenue", ""}, {"2+orders", ""},
	{"stg_orders+", ""}, {"stg_orders+2", ""}, {"1+orders+1", "customers"}, {"tag:daily countries", ""}, {"tag:sta*", "tag:slow"},
	{"tag:daily,+revenue,customers+", ""}, {"orders,customers", ""}, {"path:models/staging", ""}, {"./models/orders/", ""},
	{"path:models/**/rev*.sql", ""}, {"path:models/schema.yml", ""}, {"path:models", "prices"}, {"prices.v1", ""}, {"prices_v2", ""},
	{"totals", ""}, {"audit", ""}, {"+dashboard", ""}, {"has_id", ""}, {"", "orders+"}, {"cleaned+1", ""}, {"*.staging.c*", ""},
}

// newDbtProject writes testdata/dbt/shop.txtar, and has dbt parse it and list dbtSelections.
func newDbtProject(t *testing.T) *stdProject {
	program := testenv.RequireProgram(t, "micromamba install -c conda-forge dbt-core", "dbt")
	p := newStdProject(t, "dbt")
	p.env = append(p.env, "DO_NOT_TRACK=1", "PYTHONPATH="+filepath.Join(p.dir, "adapter"))
	for _, file := range testenv.Must(txtar.ParseFile("testdata/dbt/shop.txtar")).Files {
		p.writeFile(file.Name, string(file.Data))
	}
	cmd := exec.Command(filepath.Join(filepath.Dir(program), "python"), "list_selections.py", string(testenv.Must(json.Marshal(dbtSelections))))
	cmd.Dir = p.dir
	cmd.Env = append(os.Environ(), p.env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return p
}

func formatDbtCall(arguments string) string {
	return fmt.Sprintf(`dbt.project(manifest = read("target/manifest.json"), %s) as group`, arguments)
}

func TestStdDbt_BuildsProjectAsTasks(t *testing.T) {
	p := newDbtProject(t)
	manifestText := p.readFile("target/manifest.json")
	assertDbtSelections(p, manifestText)
	assertDbtEdges(p, "select = []", `
		countries <
		customers < countries
		customers.test < customers
		history < orders
		known_customer.test < customers orders
		model.audit.totals <
		model.shop.totals < revenue
		orders < stg_orders stg_orders.test
		prices.v1 <
		prices.v2 <
		raw.events.test <
		revenue < customers customers.test known_customer.test orders
		stg_orders < raw.events.test
		stg_orders.test < stg_orders`)
	assertDbtEdges(p, `select = ["stg_orders", "revenue"]`, `
		revenue < stg_orders stg_orders.test
		stg_orders <
		stg_orders.test < stg_orders`)

	for arguments, expected := range map[string]string{
		`select = ["state:modified"]`:               "it has the method state:",
		`exclude = ["config.materialized:view"]`:    "it has the method config.materialized:",
		`select = ["@orders"]`:                      "has an invalid form",
		`select = ["orders,"]`:                      "has an invalid form",
		`select = ["orders.sql"]`:                   "is a file name",
		`select = ["orders ordres"]`:                `"ordres" matches no enabled node`,
		`select = ["cleaned"]`:                      "leave no model",
		`select = ["orders"], exclude = ["orders"]`: "leave no model",
	} {
		p.runDag(1, formatDbtCall(arguments), expected)
	}
	p.runDag(1, `dbt.project({nodes: {}})`, "is not a dbt manifest")

	// `orders` is also a directory and `has_id` also a test of `customers`, whose nodes would fail if they ran.
	const selection = `select = ["stg_orders path:models/orders.sql"], exclude = ["known_customer"]`
	p.runDag(1, formatDbtCall(selection+`, env = {ID: "null"}`), "FAIL 1 has_id", "PASS=1 WARN=0 ERROR=1", "upstream_failed")
	p.runDag(0, formatDbtCall(selection), "PASS=2", "OK created sql table model main.orders")
	p.assertEqual(p.readFile("target/manifest.json"), manifestText)

	testenv.Must(0, os.Remove(filepath.Join(p.dir, "dbt_packages/audit/models/audit/totals.sql")))
	p.runDag(1, formatDbtCall(`select = ["audit"]`), "dbt did not execute model.audit.totals")
}

// assertDbtSelections compares the nodes of the planned tasks with the output of `dbt ls`.
func assertDbtSelections(p *stdProject, manifestText string) {
	var expected [][]string
	testenv.Must(0, json.Unmarshal([]byte(p.readFile("selections.json")), &expected))
	manifest := testenv.Must(value.FromJSON([]byte(manifestText))).(map[string]value.Value)
	for i, selection := range dbtSelections {
		tasks, err := new(dbt.ManifestCache).PlanTasks(manifest, strings.Fields(selection[0]), strings.Fields(selection[1]), func(_, _, _ int) error { return nil })
		var actual []string
		for _, task := range tasks {
			actual = append(actual, task.NodeIDs...)
		}
		slices.Sort(actual)
		slices.Sort(expected[i])
		if !slices.Equal(actual, expected[i]) {
			p.Errorf("selection %q (%v):\nactual   %v\nexpected %v", selection, err, actual, expected[i])
		}
	}
}

// assertDbtEdges compares the compiled graph with expected, which has a line "task < upstream..." for each task.
func assertDbtEdges(p *stdProject, arguments, expected string) {
	cmd := p.newRunCommand(formatDbtCall(arguments))
	cmd.Args[1] = "serialize"
	output, err := cmd.CombinedOutput()
	var program struct{ Dags []*ir.Dag }
	if err != nil || json.Unmarshal(output, &program) != nil {
		p.Fatalf("%v\n%s", err, output)
	}
	var lines []string
	for _, task := range program.Dags[0].Tasks {
		fields := append([]string{task.ID, "<"}, slices.Sorted(slices.Values(task.Upstream))...)
		lines = append(lines, strings.ReplaceAll(strings.Join(fields, " "), "group.", ""))
	}
	slices.Sort(lines)
	p.assertEqual(strings.Join(lines, "\n"), strings.TrimSpace(strings.ReplaceAll(expected, "\t", "")))
}
