package e2e

import (
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// longName has no character at which a line breaks by default.
const longName = "customer_lifetime_value_by_acquisition_channel_and_region_including_refunds_v2"

var longNamesDag = strings.ReplaceAll(`
asset orders = "s3://LONG/LONG" { partition = "daily" }
asset prices = "s3://LONG/prices"
dag LONG {
  schedule = "@daily"; start_date = "2020-01-01"; end_date = "2020-01-03"
  description = "LONG"; owner = "LONG"; tags = ["LONG"]
  // LONG
  param LONG: string = "LONG"
  param choice: "LONG" | "b" = "LONG"
  param items: list<string> = ["LONG"]
  @group group_LONG { @task load_LONG -> string { bash = "echo LONG"; label = "LONG"; outlets = [orders] } }
  @task element_LONG(x: string) { value = x; label = x }
  element_LONG(each params.items)
  @task fail_LONG { bash = "echo error: LONG; exit 1" }
}
dag ask_LONG {
  @task ask_LONG { approval = "LONG"; choices = ["LONG", "no"] }
  @task wait_LONG { bash = "true"; pool = "LONG" }
}
dag consume_LONG { schedule = orders; @task read {} }
dag join_LONG { schedule = prices; @task read {} }`, "LONG", longName)

// findOverflowScript selects every row, opens every menu, and lists what extends beyond the sides of the viewport.
// A graph and a grid scroll within their own box.
const findOverflowScript = `(() => {
	for (const checkbox of document.querySelectorAll("input[type=checkbox][form]")) checkbox.checked = true;
	const {clientWidth, scrollWidth} = document.documentElement;
	const problems = scrollWidth > clientWidth ? ["the page is " + scrollWidth + "px wide"] : [];
	for (const details of document.querySelectorAll("details")) details.open = true;
	for (const control of document.querySelectorAll("button, .button, input, select, textarea, nav a")) {
		const box = control.getBoundingClientRect();
		if (control.checkVisibility() && !control.closest(".canvas, .grid") && (box.left < 0 || box.right > clientWidth + 1)) {
			problems.push("off the screen: " + control.outerHTML.slice(0, 150));
		}
	}
	return problems;
})()`

const listLinksScript = `[...document.querySelectorAll('a[href^="/"]:not([download], [href*=".txt"])')].map(a => a.pathname + a.search)`

func TestSmallScreens(t *testing.T) {
	t.Parallel()
	b := openLongNamesTab(t)
	b.expectClientErrors.Store(true) // A linked preview may reject its default values.
	b.runActions(chromedp.EmulateViewport(360, 740))
	assertNoOverflow := func(path string) {
		if problems := b.evaluate[[]string](findOverflowScript); len(problems) > 0 {
			t.Errorf("%s:\n%s", strings.ReplaceAll(path, longName, "LONG"), strings.Join(problems, "\n"))
		}
	}
	if pageCount := crawlPages(b, assertNoOverflow); pageCount < 50 {
		t.Errorf("the crawl found only %d pages", pageCount)
	}

	// No link leads to the preview of a selection.
	b.navigate("/failures")
	assertNoOverflow("/failures")
	b.clickAndWait(`#selection [value="clear"]`)
	assertNoOverflow("/selection")
	assertNotClipped(b, "#preview .scroll")

	b.navigate("/pools")
	assertNotClipped(b, ".scroll")
	b.navigate("/failures")
	b.clickAndWait(".cause a.name")
	assertNotClipped(b, ".notice .clip")
}

// assertNotClipped fails the test if the content of the first element that matches selector is wider than its box.
func assertNotClipped(b *browserTab, selector string) {
	b.Helper()
	script := `(element => element.scrollWidth - element.clientWidth)(document.querySelector(` + quoteJSON(selector) + `))`
	if hiddenWidth := b.evaluate[int](script); hiddenWidth > 0 {
		b.Errorf("%s hides %dpx of its content", selector, hiddenWidth)
	}
}

// openLongNamesTab logs in to a server whose dags, runs and settings have long names.
func openLongNamesTab(t *testing.T) *browserTab {
	b := openTab(startBrowser(t), t, map[string]string{longName + ".dag": longNamesDag, "broken_" + longName + ".dag": "dag " + longName})
	b.logIn()
	b.runCommand("variables", "set", longName, longName, "--description", longName)
	b.runCommand("connections", "add", longName, "--conn-type", longName, "--conn-host", longName)
	b.runCommand("pools", "set", longName, "0", longName)
	b.runCommand("users", "create", "--username", longName, "--role", "viewer", "--password", browserPassword)
	b.runCommand("dags", "trigger", "ask_"+longName)
	b.navigate("/dags/" + longName + "/trigger")
	b.submitForm("date", "2020-01-03", "note", longName)
	b.waitForText(".title .state", "failed")
	b.runCommand("dags", "pause", longName)
	b.navigate("/dags/" + longName + "/backfill")
	b.submitForm("from", "2020-01-01", "to", "2020-01-01")
	b.submitForm()
	b.navigate("/")
	b.waitForText("#attention", "ask_"+longName)
	return b
}

// crawlPages opens the pages that are linked from the home page, directly or not, and calls visit on each. It opens
// a path once, and again for each further query parameter name. Pages that differ only in their run id count as
// one. It returns the number of pages.
func crawlPages(b *browserTab, visit func(path string)) (pageCount int) {
	b.navigate("/account") // It has no live updates.
	visited := map[string]bool{}
	for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
		keys := listPageKeys(queue[0])
		visitedCount := len(visited)
		for _, key := range keys {
			visited[key] = true
		}
		if len(visited) == visitedCount {
			continue
		}
		b.replaceBody(queue[0])
		visit(queue[0])
		pageCount++
		queue = append(queue, b.evaluate[[]string](listLinksScript)...)
	}
	return pageCount
}

// replaceBody shows the body of the page at path in the current document, which is faster than a navigation.
func (b *browserTab) replaceBody(path string) {
	b.Helper()
	b.runActions(chromedp.Evaluate[chromedp.Void](`fetch(`+quoteJSON(path)+`).then(async response => {
		document.body = new DOMParser().parseFromString(await response.text(), "text/html").body;
	})`, chromedp.EvalAwaitPromise))
}

// listPageKeys returns the path of address without its run id, alone and with each query parameter name.
func listPageKeys(address string) []string {
	path, rawQuery, _ := strings.Cut(address, "?")
	if segments := strings.Split(path, "/"); len(segments) > 4 && segments[3] == "runs" {
		segments[4] = "RUN"
		path = strings.Join(segments, "/")
	}
	keys := []string{path}
	query, _ := url.ParseQuery(rawQuery)
	for name := range query {
		keys = append(keys, path+"?"+name)
	}
	return keys
}
