package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestWebPages(t *testing.T) {
	t.Parallel()
	browser := startBrowser(t)
	t.Run("a failure is found and retried", func(t *testing.T) { testFailureAndRetry(openTab(browser, t, nil)) })
	t.Run("markup is escaped", func(t *testing.T) { testMarkupEscaping(openTab(browser, t, nil)) })
	t.Run("a long log", func(t *testing.T) { testLongLog(openTab(browser, t, map[string]string{"long.dag": longDag})) })
	t.Run("operations", func(t *testing.T) { testOperations(openTab(browser, t, map[string]string{"daily.dag": dailyDag})) })
	t.Run("without scripts", func(t *testing.T) {
		testWithoutJavaScript(openTab(browser, t, map[string]string{"daily.dag": dailyDag}))
	})
}

// The task load of salesDag advances one step with each file that the test writes.
const salesDag = `dag sales {
  param region: "eu" | "us" = "eu"
  param rows: int where rows > 0
  @task load {
    bash = """
      await() { until [ -e "$1" ]; do sleep 0.02; done; }
      echo loading {{ params.rows }} rows of {{ params.region }}
      await more; printf 'half a'
      await end; echo ' line'
      [ -e fixed ] || { printf '\033[31mERROR\033[0m the disk is full\n'; exit 1; }
    """
  }
  @task report {}
  load >> report
}`

func testFailureAndRetry(b *browserTab) {
	b.writeFile("sales.dag", strings.ReplaceAll(salesDag, `"""`, "```"))
	b.logIn()
	b.clickAndWait(`a[href="/dags/sales/trigger"]`)
	b.waitUntil(`document.querySelector(":is(input, select):invalid")?.name === "param.rows"`)
	b.submitForm("param.region", "us", "param.rows", "7")
	b.waitForText(`.dag-node[data-id="load"]`, "running")
	b.clickAndWait(`.dag-node[data-id="load"] a`)
	b.waitForText(".log .line", "loading 7 rows of us")
	b.writeFile("more", "")
	b.waitForText(".log .line", "half a")
	b.writeFile("end", "")
	b.waitForText(".title .state", "failed")
	b.waitForText(".log .line.error .fg1", "ERROR")
	if lines := b.evaluate[string](`[...document.querySelectorAll(".line")].slice(0, 3).map(l => l.textContent).join("|")`); lines != "1loading 7 rows of us|2half a line|3ERROR the disk is full" {
		b.Errorf("the log that was followed reads %q", lines)
	}

	// From the home page, one click opens the error line and a second click retries.
	b.clickAndWait(".brand")
	b.clickAndWait("#attention .button")
	b.waitForText(".line.error", "the disk is full")
	b.clickAndWait("#retry")
	b.waitForText(".choices [aria-current]", "Try 2")
	b.waitForText(".title .state", "failed")

	b.writeFile("fixed", "")
	b.runNavigation(chromedp.KeyEvent("c"))
	b.waitForText("h2", "2 tasks will run again")
	b.submitForm()
	b.runNavigation(chromedp.KeyEvent("u"))
	b.waitForText(".title .state", "success")
	b.waitForText(`.dag-node[data-id="report"]`, "success")

	const width = `document.querySelector(".dag-graph").getBoundingClientRect().width`
	initialWidth := b.evaluate[float64](width)
	b.runActions(chromedp.EmulateViewport(500, 900), chromedp.KeyEvent("+++"))
	b.waitUntil(fmt.Sprintf("%s > %v", width, initialWidth*2))
	const scrollLeft = `document.querySelector(".canvas").scrollLeft`
	left := b.evaluate[float64](scrollLeft)
	y := b.evaluate[float64](`document.querySelector(".dag-node").getBoundingClientRect().top + 20`)
	b.runActions(chromedp.MouseEvent(chromedp.MousePressed, 100, y, chromedp.ButtonLeft), chromedp.MouseEvent(chromedp.MouseMoved, 150, y, chromedp.ButtonLeft),
		chromedp.MouseEvent(chromedp.MouseReleased, 150, y, chromedp.ButtonLeft))
	b.waitUntil(fmt.Sprintf("Math.abs(%s - %v) < 2", scrollLeft, left-50))
}

func testMarkupEscaping(b *browserTab) {
	const markup = `"'></textarea></title></svg><i class=evil>&amp;`
	const secret = "hunter2hunter2"
	source := strings.NewReplacer("MARKUP", strings.ReplaceAll(markup, `"`, `\"`), "COMMENT", markup).Replace(`
asset made = "s3://MARKUP"
@task tell(text: string) { bash = "echo {{ text }}" }
// COMMENT
dag "d MARKUP" {
  description = "MARKUP"; owner = "MARKUP"; tags = ["MARKUP"]
  // COMMENT
  param text: string = "MARKUP"
  param choice: "MARKUP" | "b" = "MARKUP"
  on_failure = tell("MARKUP")
  param many: list<string> = ["MARKUP"]
  @group "g MARKUP" {
    // COMMENT
    @task "t MARKUP" -> string { bash = "echo {{ params.text }}"; label = "MARKUP"; outlets = [made] }
  }
  @task element(x: string) { value = x; label = x }
  element(each params.many)
  @task ask { approval = "MARKUP"; choices = ["MARKUP", "b"] }
  @task crash { bash = "echo {{ params.text }} {{ vars.api_key }} >&2; exit 1"; on_failure = tell(failure.error) }
  @task after {}
  crash >> after
}`)
	b.writeFile("markup.dag", source)
	b.writeFile("broken.dag", "dag broken { "+markup+" }")
	b.logIn()
	b.waitForText("#attention", "broken.dag")
	b.navigate("/variables/edit")
	b.submitForm("name", "api_key", "value", secret)
	b.navigate("/")
	b.clickAndWait(`a[href$="/trigger"]`)
	b.submitForm("note", markup, "param.text", markup+"!")
	b.waitForText(`.notice[data-state="approval"]`, markup)
	b.waitForText(`.notice[data-state="failed"]`, "crash")
	b.clickAndWait(`button[name="answer"]`)
	b.waitForText(".title .state", "failed")
	b.clickAndWait(`.tabs a[href$="/tasks"]`)
	b.waitForText("tr:has(a[href*=hooks])", "success")
	b.writeFile("markup.dag", strings.Replace(source, "exit 1", "exit 2", 1))
	for kind, fields := range map[string][]string{"variables": {"value"}, "connections": {"type", "host", "login", "schema"}, "pools": nil} {
		b.navigate("/" + kind + "/edit")
		for _, field := range fields {
			b.fillForm(field, markup)
		}
		b.submitForm("name", "v", "description", markup)
		b.waitForText("main", markup)
	}

	// Crawl every linked page, once for each combination of path and query parameter names.
	visited := map[string]bool{}
	markupPageCount := 0
	for queue := []string{"/", "/?q=" + url.QueryEscape(markup), "/audit?user=" + url.QueryEscape(markup), "/login?next=" + url.QueryEscape(markup)}; len(queue) > 0; queue = queue[1:] {
		address, _ := url.Parse(queue[0])
		absentParams := slices.DeleteFunc([]string{"index", "hook", "edit", "q", "diff", "user", "tag"}, address.Query().Has)
		urlPattern := fmt.Sprint(address.EscapedPath(), absentParams)
		if visited[urlPattern] || strings.HasSuffix(address.Path, ".txt") {
			continue
		}
		visited[urlPattern] = true
		page := fetchPage(b, queue[0])
		if page.Status != 200 || page.Injected {
			b.Errorf("%s: status %d, and markup took effect: %v", queue[0], page.Status, page.Injected)
		}
		if strings.Contains(page.Text, secret) {
			b.Errorf("%s shows a secret", queue[0])
		}
		if strings.Contains(page.Text, markup) {
			markupPageCount++
		}
		queue = slices.Concat(queue, page.Links)
	}
	if markupPageCount < 35 {
		b.Errorf("only %d of %d pages show the text", markupPageCount, len(visited))
	}
}

type parsedPage struct {
	Status   int
	Injected bool
	Text     string
	Links    []string
}

// fetchPage loads and parses the page at path in the browser, without rendering it.
func fetchPage(b *browserTab, path string) parsedPage {
	page, err := chromedp.Run(b.ctx, chromedp.Evaluate[parsedPage](`fetch(`+quoteJSON(path)+`).then(async reply => {
		const page = new DOMParser().parseFromString(await reply.text(), "text/html");
		return {Status: reply.status, Injected: !!page.querySelector("i, .evil, [style]"), Text: page.body.textContent,
			Links: [...page.querySelectorAll('a[href^="/"]')].map(a => a.getAttribute("href"))};
	})`, chromedp.EvalAwaitPromise))
	if err != nil {
		b.Fatalf("%s: %v", path, err)
	}
	return page
}

const longDag = `dag long {
  @task count { bash = "rows() { seq -f 'row %g' $1 $2; until [ -e $2 ]; do sleep 0.02; done; }; rows 1 50; rows 51 150; rows 151 200000" }
}`

func testLongLog(b *browserTab) {
	b.logIn()
	b.clickAndWait(`a[href="/dags/long/trigger"]`)
	b.submitForm()
	b.clickAndWait(".dag-node a")
	// Each line's number matches its row, the numbers are consecutive, and there are at most 5000 lines.
	const linesAreValid = `[...document.querySelectorAll(".line")].every((l, i, all) => all.length <= 5000 &&
		l.textContent === (n => n + "row " + n)(+all[0].firstChild.textContent + i))`
	waitForVisibleRow := func(row int) {
		b.Helper()
		b.waitUntil(fmt.Sprintf(`(log => [...log?.querySelectorAll(".line") ?? []].some(l => l.textContent === "%drow %[1]d" &&
			l.getBoundingClientRect().top >= log.getBoundingClientRect().top && l.getBoundingClientRect().bottom <= log.getBoundingClientRect().bottom)
		)(document.querySelector(".log")) && %s`, row, linesAreValid))
	}
	waitForVisibleRow(50)
	b.writeFile("50", "")
	waitForVisibleRow(150)
	b.runActions(chromedp.Evaluate[chromedp.Void](`document.querySelector(".log").scrollTop -= 1500`))
	b.writeFile("150", "")
	b.writeFile("200000", "")
	b.waitForText(".title .state", "success")
	waitForVisibleRow(70) // The scroll position is preserved after the user scrolls up.
	b.runActions(chromedp.Evaluate[chromedp.Void](`document.querySelector(".log").scrollTop += 1500`))
	waitForVisibleRow(200000)
	for first := 198001; first > 192000; first -= 1000 {
		b.runActions(chromedp.Evaluate[chromedp.Void](`document.querySelector(".more.before").click()`))
		b.waitUntil(fmt.Sprintf(`document.querySelector(".line a").textContent == %d && %s`, first, linesAreValid))
	}
	b.runActions(chromedp.Evaluate[chromedp.Void](`document.querySelector(".more.from").click()`))
	b.waitForText(".line", "row 197500")
	b.waitUntil(linesAreValid)

	b.runActions(chromedp.KeyEvent("/"))
	b.waitUntil(`document.activeElement.name === "q"`)
	b.fillForm("q", "ROW 123456")
	b.runNavigation(chromedp.KeyEvent("\r"))
	b.waitForText(".line mark", "row 123456")
	b.clickAndWait(".line a")
	b.waitForText(".line:target", "row 123456")
	b.waitUntil(linesAreValid)
	if text := fetchPage(b, b.evaluate[string](`document.querySelector("[download]").href`)).Text; strings.Count(text, "\n") != 200000 {
		b.Errorf("the download has %d bytes", len(text))
	}
}

const dailyDag = `dag daily {
  schedule = "@daily"; start_date = "2020-01-01"; end_date = "2020-01-05T00:00"; timezone = "Europe/Paris"
  param limit: int = 1
  @task ask { approval = "Go on?"; choices = ["yes", "no"] }
  @group work { @task step { value = params.limit } }
  ask >> work
}`

func testOperations(b *browserTab) {
	b.logIn()
	b.clickAndWait(`a[href="/dags/daily"]`)
	b.clickAndWait(`a[href$="/backfill"]`)
	b.submitForm("from", "2020-01-01", "to", "2020-01-03")
	b.waitForText(".notice", "3 runs would start")
	b.submitForm()
	b.waitForText("td", "0 of 3")

	b.navigate("/approvals")
	b.waitUntil(`document.querySelectorAll(".items li").length >= 3`)
	runs := b.evaluate[[]string](`[...document.querySelectorAll(".items .name")].map(a => a.pathname).filter(p => p.includes("backfill"))`)
	b.navigate(runs[0])
	b.clickAndWait(`button[value="yes"]`)
	b.waitForText(".title .state", "success")
	b.clickAndWait(`.dag-box a text`)
	b.waitForText(".dag-group", "success 1/1")
	b.navigate(runs[0] + "/tasks/ask")
	b.waitForText(".notice", "yes, said admin")

	b.navigate(runs[1])
	b.runActions(chromedp.Click(chromedp.CSS(".menu summary")))
	b.clickAndWait(".menu .danger")
	b.clickAndWait("main button.danger")
	b.waitForText(".title .state", "cancelled")
	b.navigate(runs[2] + "/tasks/work.step")
	b.waitForText(".notice", "waits for ask")
	b.navigate(runs[2] + "/tasks/ask")
	b.runActions(chromedp.Click(chromedp.CSS(".menu summary")))
	if questionCount := b.evaluate[int](`document.querySelector("main").innerText.split("Go on?").length - 1`); questionCount != 1 {
		b.Errorf("the question is shown %d times", questionCount)
	}
	b.clickAndWait(`.menu a[href*="success"]`)
	b.submitForm()
	b.navigate("/dags/daily/backfills")
	b.waitForText("td", "2 of 3, 1 cancelled")
	if state := b.evaluate[string](`document.querySelector("td .state").dataset.state`); state != "ended" {
		b.Errorf("a backfill with one cancelled run is shown as %q, expected ended", state)
	}

	b.navigate("/dags/daily")
	b.runActions(chromedp.KeyEvent("j" + kb.ArrowDown + strings.Repeat(kb.ArrowLeft, 5) + kb.ArrowRight))
	if focusedPath := b.evaluate[string](`document.activeElement.pathname ?? ""`); !strings.Contains(focusedPath, "backfill__2020-01-01T23") || !strings.HasSuffix(focusedPath, "/tasks/work.step") {
		b.Errorf("the keys moved the focus to %q", focusedPath)
	}

	b.writeFile("daily.dag", strings.Replace(dailyDag, "Go on?", "Really?", 1))
	b.navigate(runs[0])
	b.waitForText(".facts", "older than the dag's")
	b.navigate("/dags/daily/source")
	b.waitForText(".line .keyword", "dag")
	b.clickAndWait(`a[href*="diff=1"]`)
	b.waitForText(".line.removed", "Go on?")
	b.waitForText(".line.added", "Really?")

	b.expectClientErrors.Store(true)
	b.navigate("/dags/daily/trigger")
	b.submitForm("param.limit", "many")
	b.waitForText(".wrong", "many")
	if status := fetchPage(b, runs[0]+"/log.txt?task=nothing").Status; status != 404 {
		b.Errorf("the log of no task has the status %d", status)
	}

	// A preview and its button refer to the same run, even if another run starts in between.
	b.navigate("/dags/daily/runs/latest/clear?task=ask")
	if formAction := b.evaluate[string](`document.querySelector("main [method=post]").action`); strings.Contains(formAction, "latest") || !strings.HasSuffix(formAction, "/clear?task=ask") {
		b.Errorf("the latest run's preview is sent to %s", formAction)
	}
	b.navigate("/dags/daily/docs")
	b.waitForText(".pairs", "2020-01-05 00:00 CET")
}

func testWithoutJavaScript(b *browserTab) {
	if _, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}); err != nil {
		b.Fatal(err)
	}
	assertPageContains := func(text string) {
		b.Helper()
		if page := b.evaluate[string]("document.body.innerText"); !strings.Contains(page, text) {
			b.Fatalf("no %q in\n%s", text, page)
		}
	}
	b.navigate("/variables/edit")
	b.logIn()
	b.submitForm("name", "region", "value", "eu")
	assertPageContains("Saved the variable region.")
	b.navigate("/dags/daily")
	b.clickAndWait(".switch")
	assertPageContains("daily is paused")
	b.clickAndWait(`a[href$="/trigger"]`)
	b.submitForm("date", "2020-01-02")
	assertPageContains("waits for the dag to be unpaused")
	b.clickAndWait(".me")
	b.clickAndWait(`form[action="/logout"] button`)
	b.navigate("/")
	assertPageContains("Log in")
}
