package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"dagc/spec/testutil/testdb"
)

func TestRecoveryPages(t *testing.T) {
	t.Parallel()
	browser := startBrowser(t)
	t.Run("an outage", func(t *testing.T) { testOutageRecovery(openTab(browser, t, nil)) })
	t.Run("waiting", func(t *testing.T) { testWaitingReasons(openTab(browser, t, nil)) })
}

func TestRecoveryPages_OnPostgres(t *testing.T) {
	t.Parallel()
	testdb.RerunOnPostgres(t, "^TestRecoveryPages$")
}

// In outageDag, a_optional fails first and sorts first, but does not fail the run.
const outageDag = `dag %s {
  @task a_optional { bash = "echo 'ERROR: no metrics'; exit 1"; allow_failure = true }
  @task load { bash = "echo 'validated: 0 error rows'; %s" }
}
`

const outputDags = `dag files {
  @task read(name: string) { bash = "test {{ name }} != feb || cat /missing/{{ name }}.csv" }
  read(each ["jan", "feb", "mar"])
}
dag totals {
  @task count -> {rows: int} { bash = "exit 3" }
  @task report { bash = "echo counted {{ count.output.rows }} rows" }
}
`

func (b *browserTab) clickElement(selector string) {
	b.Helper()
	b.runActions(chromedp.Click(chromedp.CSS(selector)))
}

// waitOnPage loads path, and waits until an element that matches selector contains text.
func (b *browserTab) waitOnPage(path, selector, text string) {
	b.Helper()
	b.navigate(path)
	b.waitForText(selector, text)
}

func testOutageRecovery(b *browserTab) {
	writeOutage := func(command string) {
		for _, dag := range []string{"east", "west", "north"} {
			b.writeFile(dag+".dag", fmt.Sprintf(outageDag, dag, command))
		}
	}
	writeOutage("no_such_program")
	b.writeFile("outputs.dag", outputDags)
	b.logIn()
	b.waitForText("#dags h2", "5 dags")
	for _, dag := range []string{"east", "west", "north", "files", "totals"} {
		b.runCommand("dags", "trigger", dag, "-r", "r1")
	}
	b.waitForText(`.tile[href="/failures"] b`, "5")
	b.waitForText("#attention .error", "no_such_program: command not found")
	b.waitForText("#attention .error", "read[1] cat: /missing/feb.csv: No such file or directory")
	b.waitUntil(`!/a_optional|dagc: exit/.test(document.querySelector("#attention").textContent)`)
	assertContains(b.T, strings.Join(strings.Fields(b.runCommand("runs", "failures")), " "), "DAGS 3 ")
	selected := b.runCommand("runs", "bulk", "retry", "--cause", "no such file", "--dry-run")
	if !strings.Contains(selected, "files") || strings.Contains(selected, "east") {
		b.Errorf("--cause selected:\n%s", selected)
	}

	b.waitOnPage("/dags/files/runs/r1/tasks/read", ".why", "No such file or directory")
	b.waitOnPage("/dags/files/runs/r1/tasks/read?q=NO+SUCH+FILE", "tbody", "read[1]")
	b.waitUntil(`document.querySelectorAll("tbody tr").length === 1`)
	b.waitOnPage("/dags/files/runs/r1/tasks/read?q=mar", "tbody", "read[2]")

	// After a fix, the main button and the preview both use the latest version.
	writeOutage("true")
	for _, dag := range []string{"east", "west", "north"} {
		b.waitOnPage("/dags/"+dag+"/runs/r1", "button.primary", "Retry on the latest version")
	}
	b.clickAndWait("button.primary")
	b.waitForText(".title .state", "success")
	b.navigate("/")
	b.clickAndWait(`.tile[href="/failures"]`)
	b.clickAndWait(`.cause button[value="retry"]`)
	b.waitForText("#preview h2", "2 runs will change")
	b.clickAndWait("#preview button.primary")
	b.waitUntil(`location.pathname === "/failures"`)
	b.waitForText(".toast", "Retried 2 runs.")
	b.waitOnPage("/runs?state=success", ".card header", "3 runs")

	b.waitOnPage("/dags/totals/runs/r1/mark?state=success&task=count", "#output", "read by report")
	b.expectClientErrors.Store(true)
	b.submitForm("output", `{"rows": "many"}`)
	b.waitForText(".notice", "must be JSON of the type")
	b.waitForText("textarea", "many")
	b.submitForm("output", `{"rows": 42}`)
	b.waitForText(".reason", "marked as success by admin")
	b.waitOnPage("/dags/totals/runs/r1/tasks/report", ".log", "counted 42 rows")

	b.navigate("/dags/files")
	b.clickAndWait("#select")
	b.clickElement(`tbody label.cell[data-state="failed"]`)
	b.clickAndWait(`#selection [value="mark-success"]`)
	b.waitForText("#preview tbody", "read[1]")
	b.clickAndWait("#preview button.primary")
	b.waitOnPage("/dags/files/runs/r1", ".reason", "read was marked as success by admin")

	b.navigate("/")
	b.clickElement("#dags [data-select-all]")
	b.waitForText("#selection", "5 selected")
	b.clickAndWait(`#selection [value="pause"]`)
	b.clickAndWait("#preview button.primary")
	b.waitOnPage("/?show=paused", "#dags h2", "5 dags")
}

const waitingDags = `dag holder {
  max_active_runs = 1
  @task hold { bash = "sleep 600"; pool = "database"; pool_slots = 2 }
}
dag waiter {
  @task query(n: int) { bash = "echo {{ n }}"; pool = "database"; pool_slots = 2 }
  query(each [1, 2])
  @task upload { bash = "true"; pool = "absent"; pool_slots = 3 }
  @task flaky { bash = "exit 1"; retries = 1; retry_delay = 1h }
}
dag release {
  @task ask { approval = "Publish?"; choices = ["yes", "no"] }
}
dag daily {
  schedule = "@daily"; start_date = "2020-01-01"; end_date = "2020-01-03"
  @task load {}
}
`

func testWaitingReasons(b *browserTab) {
	b.writeFile("waiting.dag", waitingDags)
	b.logIn()
	b.waitForText("#dags h2", "4 dags")
	b.evaluate[string](`document.cookie = "dagc_zone=Asia/Tokyo; path=/"`)
	b.runCommand("pools", "set", "database", "2")
	b.runCommand("dags", "trigger", "holder", "-r", "first", "-l", "2020-01-01")
	b.waitOnPage("/pools/tasks?pool=database", "#holding", "holder")
	b.runCommand("dags", "trigger", "holder", "-r", "second", "-l", "2020-01-02")
	b.runCommand("dags", "trigger", "waiter", "-r", "r1")

	b.waitOnPage("/dags/holder/runs/second", ".reason", "max_active_runs is 1")
	b.waitForText(`.reason a[href="/dags/holder/runs/first"]`, "2020-01-01")
	b.waitOnPage("/dags/waiter/runs/r1/tasks", ".why", "query[0] waits for room in the pool database")
	b.waitForText(".why", "JST")
	b.waitOnPage("/dags/waiter/runs/r1/tasks/query", `.reason a[href="/dags/holder/runs/first/tasks/hold"]`, "holder")
	b.clickAndWait(`.reason a[href="/pools/tasks?pool=database"]`)
	b.waitForText("#waiting h2", "2 tasks waiting")
	b.waitOnPage("/pools", "tbody tr:first-child", "does not exist")
	b.waitUntil(`document.querySelector("tbody td.number").textContent === "1"`)

	b.waitOnPage("/dags/holder/runs/second/cancel", "h1", "Cancel this run?")
	b.clickAndWait("main button.danger")
	b.waitForText(".reason", "cancelled by admin")
	b.runCommand("runs", "bulk", "mark-failed", "holder", "--state", "running")
	b.waitOnPage("/dags/holder/runs/first", ".reason", "This run was marked as failed by ")
	b.navigate("/runs?state=running&dag=waiter")
	b.clickElement("[data-select-all]")
	b.clickAndWait(`#selection [value="cancel"]`)
	b.clickAndWait("#preview button.primary")
	b.waitOnPage("/dags/waiter/runs/r1", ".reason", "cancelled by admin")

	b.runCommand("dags", "pause", "daily")
	b.runCommand("backfill", "create", "--dag-id", "daily", "--from-date", "2020-01-01", "--to-date", "2020-01-02")
	b.waitOnPage("/dags/daily/backfills", "tbody .state", "paused")
	b.clickAndWait(`a[href$="/cancel"]`)
	b.clickAndWait("main button.danger")
	b.waitForText("tbody .state", "cancelled")
	assertApprovalsKeepTheirRows(b)
}

func assertApprovalsKeepTheirRows(b *browserTab) {
	b.navigate("/approvals")
	for _, date := range []string{"2020-02-01", "2020-02-02"} {
		b.runCommand("dags", "trigger", "release", "-r", "r"+date, "-l", date)
		b.waitForText(".items a.link", date)
	}
	const getLastRowTop = `document.querySelector(".items li:last-child").getBoundingClientRect().top`
	expectedTop := b.evaluate[float64](getLastRowTop)
	b.clickAndWait(`.items li:first-child button[value="yes"]`)
	b.waitForText(".items li:first-child", "yes, said admin")
	if actualTop := b.evaluate[float64](getLastRowTop); actualTop != expectedTop {
		b.Errorf("the next approval moved from y=%v to y=%v", expectedTop, actualTop)
	}

	// A live update is fetched, but not shown, while the pointer is on an approval.
	b.clickElement(".items li:last-child .state")
	b.runCommand("runs", "cancel", "release", "r2020-02-02")
	b.waitUntil(`document.querySelector("main[data-deferred]")`)
	b.waitForText(".items li:last-child", "r2020-02-02")
	b.clickElement("h1")
	b.waitUntil(`!document.querySelector("main").textContent.includes("r2020-02-02")`)
}
