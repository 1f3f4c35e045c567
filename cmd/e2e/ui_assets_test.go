package e2e

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"dagc/runtime/bundle"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

// The task count waits while the file hold exists, and fails if the file fail does.
const assetPagesSource = `
@task alert { value = 1 }
@task.sensor arrived { bash = "echo no such bucket >&2; exit 3"; poke_interval = 1h }

asset orders = "s3://lake/orders" { freshness = 1s; on_late = alert() }
asset prices = "s3://lake/prices"
asset rates = "s3://lake/rates"
asset inbox = "s3://lake/inbox" { watch = arrived() }
asset clicks = "s3://lake/clicks" { partition = "hourly" }
asset daily = "s3://lake/daily" { partition = "daily" }
asset paris = "s3://lake/paris" { partition = "hourly"; timezone = "Europe/Paris" }
asset sales = "s3://lake/sales" { partition = {time: "daily", keys: ["asia", "eu", "us"]} }
asset regions = "s3://lake/regions" { partition = ["eu", "us"] }

dag report { schedule = orders & (prices | rates); @task write {} }
dag load { schedule = inbox; @task copy {} }
dag ingest {
  @task count { bash = "while [ -e DIR/hold ]; do sleep 0.02; done; [ ! -e DIR/fail ]"; outlets = [clicks] }
}
dag rollup { schedule = clicks; @task total { outlets = [daily] } }
dag visit { schedule = paris; @task count {} }
dag sell { @task total { outlets = [sales] } }
dag survey { @task count { outlets = [regions] } }

@group refine -> int {
  @task improve -> int { bash = "echo $(({{ iteration }} * 10))" }
  return improve.output
}
dag converge {
  let result = refine() { repeat_until = output >= 30; max_iterations = 5 }
  @task confirm { approval = "Publish the result?" }
}`

const cycleSource = `asset input = "s3://lake/%s"
asset made = "s3://lake/%s"
dag make_%[2]s { schedule = input; @task make { outlets = [made] } }`

func TestAssetPages(t *testing.T) {
	t.Parallel()
	b := openTab(startBrowser(t), t, map[string]string{
		"ping.dag": fmt.Sprintf(cycleSource, "pong", "ping"), "pong.dag": fmt.Sprintf(cycleSource, "ping", "pong"),
	})
	b.writeFile("assets.dag", strings.ReplaceAll(assetPagesSource, "DIR", b.dir))
	b.logIn()
	b.waitForText("#dags", "converge")
	testConsumerAndLineage(b)
	testFreshnessAndWatchers(b)
	testPartitionMap(b)
	testRebuild(b)
	testPartitionKeys(b)
	testLoopAndDeferredTask(b)
}

func TestAssetPages_OnPostgres(t *testing.T) {
	t.Parallel()
	testdb.RerunOnPostgres(t, "^TestAssetPages$")
}

func formatAssetPath(name string) string { return "/assets/" + url.PathEscape("s3://lake/"+name) }

func formatCellSelector(partition string) string {
	return fmt.Sprintf(`.partitions .cell[title^="%s:"]`, partition)
}

func (b *browserTab) waitForPartitionState(partition, state string) {
	b.Helper()
	b.waitUntil(fmt.Sprintf(`document.querySelector(%s)?.dataset.state === %q`, quoteJSON(formatCellSelector(partition)), state))
}

// dragBetweenPartitions selects the range from first to last with the mouse.
func (b *browserTab) dragBetweenPartitions(first, last string) {
	b.Helper()
	findCenter := func(partition string) []float64 {
		return b.evaluate[[]float64](`(({x, y}) => [x + 10, y + 10])(document.querySelector(` +
			quoteJSON(formatCellSelector(partition)) + `).getBoundingClientRect())`)
	}
	start, end := findCenter(first), findCenter(last)
	b.runActions(chromedp.MouseEvent(chromedp.MousePressed, start[0], start[1], chromedp.ButtonLeft),
		chromedp.MouseEvent(chromedp.MouseMoved, end[0], end[1], chromedp.ButtonLeft))
	b.runNavigation(chromedp.MouseEvent(chromedp.MouseReleased, end[0], end[1], chromedp.ButtonLeft))
}

func testConsumerAndLineage(b *browserTab) {
	b.navigate("/dags/report")
	b.waitForText("#inputs", "Waits for s3://lake/orders and (s3://lake/prices or s3://lake/rates).")
	b.runCommand("assets", "post", "s3://lake/orders")
	b.waitForText("#inputs", "Has s3://lake/orders, waits for s3://lake/prices or s3://lake/rates.")
	b.clickAndWait(`#inputs a[href$="prices"]`)
	b.waitForText(".title .state", "missing")
	b.waitForText(`.dag-node[data-id=" s3://lake/orders"]`, "asset")

	b.navigate("/assets")
	b.runCommand("dags", "pause", "report")
	b.waitForText(`.dag-node[data-id="report"]`, "paused")
	b.waitForText(".lineage footer", "make_pong → s3://lake/pong → make_ping → s3://lake/ping → make_pong")
	b.waitUntil(`document.querySelectorAll(".dag-back-edge").length === 1`)
	b.runCommand("assets", "post", "s3://lake/rates")
	b.navigate("/dags/report")
	b.waitForText("#inputs", "Has s3://lake/orders and s3://lake/rates, waits for the dag to be unpaused.")
}

func testFreshnessAndWatchers(b *browserTab) {
	b.navigate("/")
	b.waitForText("#late-assets", "1 late asset: s3://lake/orders")
	b.clickAndWait("#late-assets .button")
	b.waitForText("#assets h2", "1 asset")
	b.clickAndWait("#assets a.name")
	b.waitForText("#freshness", "1s, became late")
	b.clickAndWait(`.facts a[href^="/dags/on_late"]`)
	b.waitForText(".facts", "s3://lake/orders")

	b.navigate("/watchers?state=failing")
	b.waitForText("tbody", "exit code 3")
	b.clickAndWait("[data-row]")
	b.waitForText("#watchers pre", "no such bucket")
}

func testPartitionMap(b *browserTab) {
	for _, hour := range []string{"00", "01"} {
		b.runCommand("assets", "post", "s3://lake/clicks", "--partition", "2026-03-01T"+hour+":00Z")
	}
	b.writeFile("fail", "")
	b.navigate("/dags/ingest/trigger")
	b.submitForm("partition", "2026-03-01T02:00Z")
	b.waitForText("h1", "2026-03-01T02:00Z")
	b.waitForText(".title .state", "failed")
	testenv.Must(0, os.Remove(filepath.Join(b.dir, "fail")))

	b.navigate("/dags/rollup")
	b.waitForText("#inputs", "Waits for 22 of 24 partitions of s3://lake/clicks (2026-03-01T02:00Z, ")
	b.clickAndWait(`#inputs a[href*="from="]`)
	b.waitForPartitionState("2026-03-01T01:00Z", "present")
	b.waitForPartitionState("2026-03-01T02:00Z", "failed")
	b.waitForPartitionState("2026-03-01T03:00Z", "missing")
	b.waitForText(`#listed a[href^="/dags/ingest/runs/"]`, "of ingest failed")
	b.clickAndWait(formatCellSelector("2026-03-01T01:00Z"))
	b.waitForText("#events h2", "1 event of 2026-03-01T01:00Z")

	b.navigate(formatAssetPath("clicks") + "?from=2020-01-01&to=2026-03-01")
	b.waitForText("#selection", "More than")

	// The clocks go back on this day.
	b.navigate(formatAssetPath("paris") + "?from=2025-10-26&to=2025-10-26")
	b.waitForText("#selection", "25 partitions selected")
	b.waitUntil(`document.querySelectorAll(".partitions tbody tr:first-child .cell[aria-current]").length === 25`)
}

func testRebuild(b *browserTab) {
	b.navigate(formatAssetPath("clicks") + "?at=2026-03-01")
	b.dragBetweenPartitions("2026-03-01T23:00Z", "2026-03-01T02:00Z")
	b.waitForText("#selection", "22 partitions selected 2026-03-01T02:00Z to 2026-03-01T23:00Z")
	b.waitForText("#partitions .choices", "21 missing")
	b.clickAndWait("#selection .primary")
	b.waitForText("#plan", "22 runs would start")
	b.waitForText("#plan footer", "may also start rollup")

	// fillForm sends no input event, so the form keeps a preview that is out of date.
	b.expectClientErrors.Store(true)
	b.submitForm("from", "2026-03-01T01:00Z")
	b.waitForText(`[role="alert"]`, "runs that the rebuild would start have changed")
	b.runActions(chromedp.Click(chromedp.CSS(`[name="downstream"]`)))
	b.submitForm("from", "2026-03-01T02:00Z", "at_once", "1")
	b.waitForText("#plan", "23 runs would start")

	b.writeFile("hold", "")
	b.submitForm()
	b.waitForText("#steps .choices", "1 running")
	b.clickAndWait("#pause")
	testenv.Must(0, os.Remove(filepath.Join(b.dir, "hold")))
	b.waitForText("#steps .choices", "1 success")
	b.waitForText("#steps .choices", "22 pending")
	b.clickAndWait("#resume")
	b.waitForText(".title .state", "success")

	b.navigate(formatAssetPath("daily") + "?at=2026-03-01")
	b.waitForPartitionState("2026-03-01", "present")
	b.runCommand("dags", "pause", "rollup")
	b.runCommand("assets", "post", "s3://lake/clicks", "--partition", "2026-03-01T00:00Z")
	b.waitForPartitionState("2026-03-01", "stale")

	b.writeFile("hold", "")
	b.navigate("/rebuilds/new?asset=s3://lake/clicks&from=2026-03-02&to=2026-03-02")
	b.submitForm()
	b.runActions(chromedp.Click(chromedp.CSS(".menu summary")))
	b.clickAndWait(".menu button")
	b.waitForText("#steps .choices", "24 cancelled")
	b.navigate("/rebuilds")
	b.waitForText("#rebuild-1", "23 of 23")
	b.waitForText("#rebuild-2", "cancelled")
	b.navigate("/dags/rollup/partitions")
	b.waitForText("tbody tr", "2026-03-01")
}

func testPartitionKeys(b *browserTab) {
	b.runCommand("assets", "post", "s3://lake/sales", "--partition", "2026-03-01|eu")
	b.navigate(formatAssetPath("sales") + "?at=2026-03-01")
	b.waitForPartitionState("2026-03-01|eu", "present")
	b.dragBetweenPartitions("2026-03-01|eu", "2026-03-03|us")
	b.waitForText("#selection", "6 partitions selected 2026-03-01 to 2026-03-03, eu, us")
	b.clickAndWait("#selection .primary")
	b.waitForText("#plan", "6 runs would start")

	b.navigate(formatAssetPath("regions"))
	b.clickAndWait(`#map a[href$="key=us"]`)
	b.clickAndWait("#selection .primary")
	b.submitForm()
	b.waitForText(".title .state", "success")
	b.navigate(formatAssetPath("regions"))
	b.waitForText(`#map [data-state="present"]`, "us")
	b.waitForText(`#map [data-state="missing"]`, "eu")
}

func testLoopAndDeferredTask(b *browserTab) {
	b.navigate("/dags/converge/trigger")
	b.submitForm()
	b.clickAndWait(`.facts a[href$="/iterations"]`)
	b.waitForText(".title .state", "success")
	b.waitForText(".iterations h2", "3 iterations")
	b.waitForText("#iteration-2 code", "20")
	b.waitUntil(`document.querySelector(".facts code").textContent === "output >= 30"`)
	b.clickAndWait("#iteration-2 a")
	b.waitForText(".facts", "refine, iteration 2")

	b.navigate("/deferred")
	b.waitForText("tbody tr", "confirm")
}

func TestDeploymentAndTeamPages(t *testing.T) {
	t.Parallel()
	address, state := "127.0.0.1:"+testenv.ReservePort(t), t.TempDir()
	t.Cleanup(func() { _ = bundle.RemoveTree(filepath.Join(state, "bundles")) })
	b := &browserTab{T: t, url: "http://" + address, dir: t.TempDir()}
	b.env = append(os.Environ(), "DAGC_HOME="+state, "DAGC_ADMIN_PASSWORD="+browserPassword)
	b.writeFile("access.yaml", "teams:\n  finance: {tags: [finance], connections: [ledger], users: {ada: operator}}\n")
	server := exec.Command("dagc", "serve", "--addr", address, "--drain-timeout=1ms", "--access", filepath.Join(b.dir, "access.yaml"))
	server.Env = b.env
	testenv.StartServer(t, server, "listening", syscall.SIGTERM)
	deploy := func(task string) {
		b.writeFile("all.dag", "dag books { tags = [\"finance\"]; @task "+task+" {} }\ndag other { @task a {} }")
		b.runCommand("deploy", b.dir)
	}
	deploy("first")
	deploy("second")
	b.attachTab(startBrowser(t))
	b.navigate("/dags/books")
	b.logIn()

	b.clickAndWait(`.facts a[href="/deployments"]`)
	b.waitForText("#deployment-2", "live")
	b.clickAndWait("#deployment-2 .button")
	b.waitForText(".lines", "first")
	deploy("third")
	b.expectClientErrors.Store(true)
	b.submitForm()
	b.waitForText("main", "3 has become live since the preview")
	b.navigate("/deployments/rollback")
	b.submitForm()
	b.waitForText("#deployment-4", "live rollback")
	b.navigate("/dags/books/docs")
	b.waitForText("main", "second")

	b.clickAndWait(`.facts a[href^="/teams"]`)
	b.waitForText("#team-finance", "ada operator")
	b.clickAndWait("#team-finance header a")
	b.waitForText("#dags h2", "1 dag")
	b.waitForText("#dags tbody", "books")
}
