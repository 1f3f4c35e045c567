package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"dagc/spec/testutil/testdb"
)

const longTaskPrefix = "copy_the_customer_dimension_table_of_the_warehouse_"

const trendsDag = `dag history {
  timezone = "Europe/Paris"
  param is_broken: bool = false
  @task extract { bash = "test {{ params.is_broken }} = false" }
  @task load(part: int) { bash = "echo {{ part }}" }
  @task report { value = "first" }
  @task PREFIXeu_incrementally_with_late_arriving_rows {}
  @task PREFIXus_incrementally_with_late_arriving_rows {}
  @task load_summary {}
  extract >> load(each [1, 2, 3]) >> report
}`

const scheduledDags = `
dag frequent { schedule = "0 */6 * * *"; @task t {} }
dag inactive { schedule = "0 */6 * * *"; paused = true; @task t {} }
dag distant { schedule = "@daily"; start_date = "2100-01-10"; @task t {} }`

// generateGroupedDag returns a dag of a chain of groups, which is much wider than the window.
func generateGroupedDag() string {
	var body strings.Builder
	for i := range 20 {
		fmt.Fprintf(&body, "@group g%d { @task first {}; @task step%[1]d {}; first >> step%[1]d }\n", i)
		if i > 0 {
			fmt.Fprintf(&body, "g%d >> g%d\n", i-1, i)
		}
	}
	return "dag grouped {\n" + body.String() + "}"
}

func TestTrendPages(t *testing.T) {
	t.Parallel()
	source := strings.ReplaceAll(trendsDag, "PREFIX", longTaskPrefix)
	b := openTab(startBrowser(t), t, map[string]string{
		"history.dag": source, "scheduled.dag": scheduledDags, "grouped.dag": generateGroupedDag(),
	})
	b.logIn()
	// In UTC, the second date is in January.
	for _, run := range [][3]string{{"2020-01-15", "true", "failed"}, {"2020-02-01", "false", "success"}} {
		b.navigate("/dags/history/trigger")
		b.submitForm("date", run[0], "param.is_broken", run[1])
		b.waitForText(".title .state", run[2])
	}
	testDurationsPage(b)
	testCalendarPage(b)
	testSchedulePage(b)
	testGridNames(b)
	testGraphSearch(b)
	testAuditFilters(b)
	testSourceHistory(b, source)
}

func TestTrendPages_OnPostgres(t *testing.T) {
	t.Parallel()
	testdb.RerunOnPostgres(t, "^TestTrendPages$")
}

// assertTexts asserts that the texts of the elements that match selector, joined with "|", are expected.
func (b *browserTab) assertTexts(selector, expected string) {
	b.Helper()
	script := `[...document.querySelectorAll(%s)].map(e => e.textContent.trim().replaceAll(/\s+/g, " ")).join("|")`
	if actual := b.evaluate[string](fmt.Sprintf(script, quoteJSON(selector))); actual != expected {
		b.Errorf("%s on %s: actual %q, expected %q", selector, b.evaluate[string]("location.href"), actual, expected)
	}
}

func testDurationsPage(b *browserTab) {
	b.navigate("/dags/history/durations")
	b.clickAndWait(`th a[href*="sort=median"]`)
	b.assertTexts("th[aria-sort]", "Median")
	b.assertTexts(".trends tr:has(.tag):has(polyline) .name", "load")
	b.clickAndWait(`.trends a[title="load"]`)
	b.assertTexts("h1", "load")
	b.waitForText(".crumbs", "2020-02-01")
}

func testCalendarPage(b *browserTab) {
	b.navigate("/dags/history")
	b.clickAndWait(`.tabs a[href$="/calendar"]`)
	b.assertTexts("#calendar h2", "February 2020")
	b.assertTexts(".calendar tr:first-child td:nth-child(6)", "1 1 success")
	b.clickAndWait(`#calendar [rel="prev"]`)
	b.assertTexts(".calendar td[data-state]", "15 1 failed")
	b.clickAndWait(`[data-date="2020-01-15"] a`)
	b.assertTexts("#runs tbody :is(.state, a)", "failed|2020-01-15 00:00 CET")
	b.navigate("/dags/distant/calendar?month=2100-01")
	b.assertTexts(`.calendar [data-state="planned"]`, strings.Repeat("1 planned|", 21)+"1 planned")
}

func testSchedulePage(b *browserTab) {
	b.navigate("/runs")
	b.clickAndWait(`a[href="/schedule"]`)
	b.assertTexts(".upcoming .name", "frequent")
	b.waitUntil(`document.querySelector(".upcoming td.number").textContent === "4"`)
	b.runCommand("dags", "unpause", "inactive")
	b.waitForText(".upcoming .name", "inactive")
}

func testGridNames(b *browserTab) {
	b.navigate("/dags/history?q=_eu_")
	b.assertTexts(".grid tbody th", longTaskPrefix+"eu_incrementally_with_late_arriving_rows")
	const listVisibleSpans = `[...document.querySelectorAll(".task-name > span")].filter(span => span.scrollWidth <= span.clientWidth &&
		span.getBoundingClientRect().right <= span.closest("th").getBoundingClientRect().right).map(span => span.textContent).join("|")`
	if actual := b.evaluate[string](listVisibleSpans); actual != "copy|eu" {
		b.Errorf("the untruncated parts of a long name are %q, expected copy and eu", actual)
	}
}

func testGraphSearch(b *browserTab) {
	waitUntilVisible := func(id string) {
		b.Helper()
		b.waitUntil(fmt.Sprintf(`(box => box.left > 0 && box.right < innerWidth)(document.querySelector('[data-id=%q]').getBoundingClientRect())`, id))
	}
	b.navigate("/dags/grouped/graph?groups=closed")
	b.runActions(chromedp.KeyEvent("/"))
	b.fillForm("q", " P19 ")
	b.runNavigation(chromedp.KeyEvent("\r"))
	b.assertTexts("[data-match] .dag-label", "step19")
	b.assertTexts(".dag-box .dag-heading", "g19")
	waitUntilVisible("g19.step19")

	b.navigate("/dags/grouped/graph?q=9.step")
	b.assertTexts("#graph-search [role=status]", "2 matching tasks")
	waitUntilVisible("g9.step9")
	b.runActions(chromedp.KeyEvent("n"))
	waitUntilVisible("g19.step19")

	const group = `document.querySelector('[data-id="g10"]')`
	const getPosition = `[` + group + `.getBoundingClientRect().x, document.querySelector('[data-id="g9"] rect').getBoundingClientRect().width]`
	b.navigate("/dags/grouped/graph?groups=closed")
	b.runActions(chromedp.KeyEvent("++"), chromedp.Evaluate[chromedp.Void](group+`.scrollIntoView({inline: "center"})`))
	before := b.evaluate[[2]float64](getPosition)
	b.clickAndWait(`[data-id="g10"] text`)
	b.assertTexts(".dag-box .dag-heading", "g10")
	b.waitUntil(fmt.Sprintf(`(([x, width]) => Math.abs(x - %v) < 2 && Math.abs(width - %v) < 1)(%s)`, before[0], before[1], getPosition))
}

func testAuditFilters(b *browserTab) {
	b.runCommand("tasks", "clear", "history", "-t", "^extract$", "--downstream", "-s", "2020-01-01", "-e", "2020-03-01")
	b.navigate("/dags/history/runs/latest/tasks/report")
	b.clickAndWait(`.facts a[href^="/audit"]`)
	b.assertTexts(".audit code, .affected", "task.clear|Changed extract, load[0..2], report")
	for _, c := range []struct {
		fields   []string
		expected string
	}{
		{[]string{"task", "load"}, "task.clear|task.clear"},
		{[]string{"task", "loa"}, ""},
		{[]string{"task", "load_summary"}, ""},
		{[]string{"dag", "inactive"}, "dag.unpause"},
		{[]string{"user", " admin ", "operation", "run.trigger", "from", "2020-01-01", "to", "2999-01-01"}, "run.trigger|run.trigger"},
		{[]string{"user", "nobody"}, ""},
		{[]string{"to", "2020-01-01"}, ""},
		{[]string{"from", "2999-01-01"}, ""},
	} {
		b.navigate("/audit")
		b.submitForm(c.fields...)
		b.assertTexts(".audit code", c.expected)
	}
}

// testSourceHistory makes the versions 2 and 3 of source live, and then 2 again, without reloading the page.
func testSourceHistory(b *browserTab, source string) {
	b.navigate("/dags/history/source?diff=1")
	for _, text := range []string{"second", "third", "second"} {
		b.writeFile("history.dag", strings.Replace(source, "first", text, 1))
		b.waitForText(".line.added", text)
	}
	b.waitForText("option:checked", "Revert to version 2 (current)")
	b.assertTexts(".line.removed", `- @task report { value = "third" }`)
	b.assertTexts(".choices [aria-current]", "Changes from version 3")

	b.runNavigation(chromedp.Evaluate[chromedp.Void](
		`(select => { select.selectedIndex = 2; select.form.requestSubmit() })(document.querySelector("[name=activation]"))`))
	b.assertTexts(".line.removed", `- @task report { value = "first" }`)
	b.assertTexts(".choices [aria-current]", "Changes from version 1")
}
