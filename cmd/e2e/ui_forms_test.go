package e2e

import (
	"html"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"dagc/spec/testutil/testenv"
)

var (
	postFormPattern    = regexp.MustCompile(`(?s)<form[^>]* method="post"(?: action="([^"]*)")?.*?</form>`)
	hiddenInputPattern = regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)"`)
)

// renderedForm is a form with the hidden fields that it had when its page was loaded.
type renderedForm struct {
	server *restServer
	action string
	hidden url.Values
}

// startWithSession returns a server whose client also has a browser session.
func startWithSession(t *testing.T) *restServer {
	s := startRESTAsAdmin(t)
	s.client.Jar = testenv.Must(cookiejar.New(nil))
	renderedForm{s, "/login", url.Values{}}.submit(http.StatusOK, "name=admin&password="+url.QueryEscape(restPassword))
	return s
}

// loadForm returns the form that contains text on the page at path.
func (s *restServer) loadForm(path, text string) renderedForm {
	s.t.Helper()
	page := string(s.sendRequest("GET", path, "").body)
	for _, match := range postFormPattern.FindAllStringSubmatch(page, -1) {
		if !strings.Contains(match[0], text) {
			continue
		}
		form := renderedForm{s, path, url.Values{}}
		if match[1] != "" {
			form.action = html.UnescapeString(match[1])
		}
		for _, input := range hiddenInputPattern.FindAllStringSubmatch(match[0], -1) {
			form.hidden.Set(input[1], html.UnescapeString(input[2]))
		}
		return form
	}
	s.t.Fatalf("%s has no form with %q:\n%s", path, text, page)
	return renderedForm{}
}

// submit posts the form with the URL-encoded fields, and checks the status after any redirect.
func (f renderedForm) submit(expectedStatus int, fields string) restResponse {
	f.server.t.Helper()
	values := testenv.Must(url.ParseQuery(fields))
	maps.Copy(values, f.hidden)
	response := f.server.sendRequest("POST", f.action, values.Encode(), "Content-Type", "application/x-www-form-urlencoded")
	if response.status != expectedStatus {
		f.server.t.Fatalf("%s: status %d, expected %d: %s", response.url, response.status, expectedStatus, response.body)
	}
	return response
}

func (s *restServer) deployDag(id, source string) {
	s.writeFile("dags/"+id+".dag", source)
	s.waitForField("get_dags", "?dag_id_pattern="+id, "total_entries", "1")
}

func TestPages_RejectStaleRunActions(t *testing.T) {
	t.Parallel()
	s := startWithSession(t)
	s.deployDag("stale", `dag stale {
		@task load { bash = "test -e fixed" }
		@task ask { approval = "Continue?"; choices = ["yes", "no"] }
		load >> ask
	}`)
	const run = "/dags/stale/runs/r"
	s.callOperation("trigger_dag_run", "stale", `{"dag_run_id": "r"}`, 200)
	s.waitForField("get_dag_run", "stale r", "state", "failed")
	retryTask := s.loadForm(run+"/tasks/load", "Retry")
	staleForms := []renderedForm{
		retryTask, s.loadForm(run, "Retry failed tasks"),
		s.loadForm(run+"/clear?task=load", "Clear"), s.loadForm(run+"/mark?state=failed&task=ask", "Mark as"),
	}
	s.writeFile("dags/fixed", "")
	retryTask.submit(http.StatusOK, "")
	s.waitForField("get_task_instance", "stale r ask", "state", "deferred")
	for _, form := range staleForms {
		form.submit(http.StatusConflict, "").assertBodyContains("since the page was loaded")
	}
	s.get("get_task_instance", "stale r load").assertFields("state", "success", "try_number", "2")

	// An answer applies only to the try that asked.
	answer := s.loadForm(run+"/tasks/ask", `name="answer"`)
	s.loadForm(run+"/clear?task=ask", "Clear").submit(http.StatusOK, "")
	s.waitForField("get_task_instance", "stale r ask", "try_number", "2")
	s.waitForField("get_task_instance", "stale r ask", "state", "deferred")
	answer.submit(http.StatusConflict, "answer=yes")

	// A preview is stale once one of its tasks ends, and Cancel once the run is reopened.
	markFailed := s.loadForm(run+"/mark?state=failed&task=ask", "Mark as")
	cancel := s.loadForm(run+"/cancel", "Cancel the run")
	s.loadForm(run+"/tasks/ask", `name="answer"`).submit(http.StatusOK, "answer=yes")
	s.waitForField("get_dag_run", "stale r", "state", "success")
	markFailed.submit(http.StatusConflict, "")
	s.loadForm(run+"/clear", "Clear").submit(http.StatusOK, "")
	cancel.submit(http.StatusConflict, "")
	s.waitForField("get_task_instance", "stale r ask", "state", "deferred")
	s.loadForm(run+"/cancel", "Cancel the run").submit(http.StatusOK, "")
	s.waitForField("get_dag_run", "stale r", "state", "failed")
	s.loadForm(run, "Retry").submit(http.StatusOK, "")
}

func TestPages_RejectStaleTriggerAndBackfill(t *testing.T) {
	t.Parallel()
	s := startWithSession(t)
	const source = `dag tables {
		schedule = "@daily"; start_date = "2020-01-01"; end_date = "2020-01-03"; description = "old"
		param table: string = "old"
		@task load {}
	}`
	s.deployDag("tables", source)
	trigger := s.loadForm("/dags/tables/trigger", "Trigger")
	s.writeFile("dags/tables.dag", strings.ReplaceAll(source, "old", "new"))
	s.waitForField("get_dag", "tables", "description", "new")
	trigger.submit(http.StatusConflict, "param.table=old")

	const dates = "from=2020-01-01&to=2020-01-02"
	backfill := s.loadForm("/dags/tables/backfill", "Preview")
	preview := hiddenInputPattern.FindSubmatch(backfill.submit(http.StatusOK, dates).body)
	if preview == nil {
		t.Fatal("the backfill preview has no hidden field")
	}
	backfill.hidden.Set(string(preview[1]), html.UnescapeString(string(preview[2])))
	s.loadForm("/dags/tables/trigger", "Trigger").submit(http.StatusOK, "date=2020-01-01")
	backfill.submit(http.StatusConflict, dates+"&start=1")
	backfill.submit(http.StatusOK, dates)
}

func TestPages_RejectStaleSettingForms(t *testing.T) {
	t.Parallel()
	s := startWithSession(t)
	for _, setting := range []struct{ list, original, changed string }{
		{"/users", "role=admin&password=long+enough+password&confirmation=long+enough+password", "role=viewer"},
		{"/pools", "slots=1", "slots=2"},
		{"/variables", "value=1", "value=2"},
		{"/connections", "type=http&host=old", "type=http&host=new"},
	} {
		s.loadForm(setting.list+"/edit", "Save").submit(http.StatusOK, "name=x&"+setting.original)
		page := setting.list + "/edit?edit=x"
		staleEdit := s.loadForm(page, "Save")
		staleDelete := s.loadForm(page, "delete")
		s.loadForm(page, "Save").submit(http.StatusOK, setting.changed)
		currentDelete := s.loadForm(page, "delete")

		// The rejected form keeps its revision, so that a second click fails too.
		staleEdit.submit(http.StatusConflict, setting.original).assertBodyContains(staleEdit.hidden.Get("revision"))
		staleDelete.submit(http.StatusConflict, "name=x")
		currentDelete.submit(http.StatusOK, "name=x")
	}
}
