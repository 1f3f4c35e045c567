package e2e

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

const paramsDag = `dag export {
  param rows: int = 5 where rows > 0
  param limit: int = 9 where limit > 0
  param workers: int = 2
  param shards: int = 2 where shards >= params.workers
  param header: string = "a\r\nb"
  param since: time = "2026-01-01T00:00"
  @task measure -> int { value = len(params.header) }
  @task verify { bash = "test {{ measure.output }} = 4" }
}`

func TestFormPages(t *testing.T) {
	t.Setenv("AIRFLOW_VAR_REGION", "us")
	var fillerDags strings.Builder
	for i := range 40 {
		fmt.Fprintf(&fillerDags, "dag filler_%02d { @task step {} }\n", i)
	}
	b := openTab(startBrowser(t), t, map[string]string{"export.dag": paramsDag, "filler.dag": fillerDags.String()})
	b.expectClientErrors.Store(true)
	b.logIn()
	testConnectionForm(b)
	testVariableOverride(b)
	testUneditedForms(b)
	testParamErrors(b)
	testSearchAndPause(b)
	testExpiredSession(b)
	testPasswordConfirmation(b)
}

func TestFormPages_OnPostgres(t *testing.T) {
	t.Parallel()
	testdb.RerunOnPostgres(t, "^TestFormPages$|^TestSmallScreens$")
}

// assertFormValues checks form controls. pairs alternates names and expected values.
func (b *browserTab) assertFormValues(pairs ...string) {
	b.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if actual := b.evaluate[string]("document.getElementsByName(" + quoteJSON(pairs[i]) + ")[0].value"); actual != pairs[i+1] {
			b.Errorf("the control %s has %q, expected %q", pairs[i], actual, pairs[i+1])
		}
	}
}

// assertInvalidControls checks the space-separated names of the controls that are marked as invalid.
func (b *browserTab) assertInvalidControls(expected string) {
	b.Helper()
	if actual := b.evaluate[string](`[...document.querySelectorAll("[aria-invalid]")].map(e => e.name).join(" ")`); actual != expected {
		b.Errorf("the invalid controls are %q, expected %q", actual, expected)
	}
}

func testConnectionForm(b *browserTab) {
	port := testenv.ReservePort(b.T)
	b.navigate("/connections/edit")
	b.submitForm("name", "warehouse", "uri", "postgres://etl:pass/word@127.0.0.1")
	b.assertInvalidControls("uri")
	b.fillForm("uri", " postgresql://etl:p%40ssword@127.0.0.1:"+port+"/sales?sslmode=disable ")
	b.clickAndWait(`button[name="test"]`)
	b.waitForText(`#check[data-state="failed"]`, "connection refused")
	b.assertFormValues("uri", "", "type", "postgres", "host", "127.0.0.1", "port", port, "schema", "sales", "login", "etl",
		"password", "p@ssword")
	b.submitForm()
	b.navigate("/connections/edit?edit=warehouse")
	b.assertFormValues("port", port, "login", "etl", "password", "", "extra", "{\n  \"sslmode\": \"disable\"\n}")

	// Test uses the posted values, and stores none of them.
	b.fillForm("uri", "sqlite://"+url.PathEscape(filepath.Join(b.TempDir(), "new.db")))
	b.clickAndWait(`button[name="test"]`)
	b.waitForText(`#check[data-state="success"]`, "its directory does")
	b.navigate("/connections/edit?edit=warehouse")
	b.assertFormValues("type", "postgres")
}

func testVariableOverride(b *browserTab) {
	b.runCommand("variables", "set", "zone", "a")
	b.navigate("/variables/edit")
	b.submitForm("name", "region", "value", "eu")
	if actual := b.evaluate[string](`[...document.querySelectorAll("td.name")].map(e => e.textContent).join()`); actual != "region overridden,zone" {
		b.Errorf("the variables are listed as %q", actual)
	}
	b.clickAndWait(`a[href$="edit=region"]`)
	b.waitForText("#override", "AIRFLOW_VAR_REGION")
}

func testUneditedForms(b *browserTab) {
	const description = "\nfirst\r\nsecond\n"
	b.runCommand("variables", "set", "script", "\r\na\r\nb\rc\n", "--description", description)
	b.runCommand("connections", "add", "api", "--conn-uri", "http://me:secret@example.test?token=abc", "--conn-description", description)
	b.runCommand("pools", "set", "database", "3", description)
	for kind, name := range map[string]string{"variables": "script", "connections": "api", "pools": "database"} {
		path := "/" + kind + "/edit?edit=" + name
		b.navigate(path)
		revision := b.evaluate[string](`document.getElementsByName("revision")[0].value`)
		b.submitForm()
		b.waitForText(".toast", name+" is unchanged")
		b.navigate(path)
		b.assertFormValues("revision", revision)
	}

	// An edit of one field leaves the others exact.
	b.navigate("/variables/edit?edit=script")
	b.submitForm("description", "new")
	b.waitForText(".toast", "Saved")
	if actual := b.runCommand("variables", "get", "script"); actual != "a\r\nb\rc" {
		b.Errorf("after an edit of its description, the variable is %q", actual)
	}

	b.navigate("/pools/edit")
	b.assertFormValues("slots", "1")
	b.submitForm("name", "single")
	b.navigate("/audit?operation=pool.set")
	b.waitUntil(`/\b1 slot\b/.test(document.body.innerText)`)
}

func testParamErrors(b *browserTab) {
	b.navigate("/dags/export/trigger")
	b.submitForm("param.rows", "0", "param.limit", "-1", "param.workers", "many", "param.shards", "1")
	b.assertInvalidControls("param.rows param.limit param.workers")
	b.waitForText(`.field:has([name="param.limit"]) .wrong`, "-1 does not meet")
	b.submitForm("param.rows", "1", "param.limit", "1", "param.workers", "3")
	b.assertInvalidControls("param.shards")
	b.submitForm("param.shards", "3", "param.since", "2026-02-01T08:00")
	b.waitForText(".title .state", "success") // The task verify requires the CRLF of the default header.
}

func testSearchAndPause(b *browserTab) {
	b.navigate("/variables?q=+zone+")
	b.waitForText("td.name", "zone")
	b.navigate("/?q=+filler%C2%A0")
	b.waitForText("#dags h2", "40 dags")
	const pauseSwitch = "#dag-filler_30 .switch"
	top := b.evaluate[int](`document.querySelector("` + pauseSwitch + `").scrollIntoView({block: "center"}), Math.round(scrollY)`)
	b.clickAndWait(pauseSwitch)
	b.waitForText(".toast", "filler_30 is paused")
	if actual := b.evaluate[int]("Math.round(scrollY)"); actual != top || top == 0 {
		b.Errorf("after pausing, scrollY is %d, expected %d", actual, top)
	}
}

// endSession logs out without leaving the page.
func (b *browserTab) endSession() {
	b.Helper()
	b.runActions(chromedp.Evaluate[chromedp.Void](`fetch("/logout", {method: "POST"}).then(() => {})`, chromedp.EvalAwaitPromise))
}

func testExpiredSession(b *browserTab) {
	const text = "first & \"second\"\nthird"
	b.navigate("/variables/edit")
	b.endSession()
	b.submitForm("name", "draft", "value", text)
	b.waitForText(".notice", "session has expired")
	b.assertFormValues("name", "")
	b.submitForm("name", "admin", "password", "a wrong password")
	b.logIn()
	b.waitForText(".toast", "Saved the variable draft.")
	if actual := b.runCommand("variables", "get", "draft"); actual != text {
		b.Errorf("the variable is %q, expected %q", actual, text)
	}

	// An action that returns to its referrer returns to the original page.
	b.navigate("/dags/export/docs")
	b.endSession()
	b.clickAndWait(".switch")
	b.logIn()
	b.waitForText(".toast", "export is paused")
	b.waitForText(".tabs [aria-current]", "Docs")
}

func testPasswordConfirmation(b *browserTab) {
	const password = "another long password"
	b.navigate("/users/edit")
	b.submitForm("name", "reader", "role", "viewer", "password", password, "confirmation", password+"!")
	b.assertInvalidControls("confirmation")
	b.submitForm("password", password, "confirmation", password)
	b.waitForText(".toast", "Saved the user reader.")

	b.navigate("/account")
	for _, confirmation := range []string{password + "!", password} {
		b.fillForm("present", browserPassword, "password", password, "confirmation", confirmation)
		b.clickAndWait(`form[action="/account/password"] button`)
		if confirmation != password {
			b.assertInvalidControls("confirmation")
		}
	}
	b.submitForm("name", "admin", "password", password)
	b.waitForText(".me", "admin")
}
