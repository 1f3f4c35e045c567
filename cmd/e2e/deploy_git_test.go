package e2e

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

func TestServe_FollowsGitRepository(t *testing.T) {
	git := testenv.RequireProgram(t, "install git", "git")
	s := newServeFixture(t)
	const password = "s3cret-token"
	var isDown atomic.Bool
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + s.dir, "GIT_HTTP_EXPORT_ALL=1"}}
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, actual, _ := r.BasicAuth(); actual != password || isDown.Load() {
			http.Error(w, "rejected "+actual, http.StatusServiceUnavailable)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(remote.Close)
	commit := func(description string) {
		s.writeFile("repo/dags/d.dag", formatDagSource("d", description))
		s.runShell("cd repo; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm change")
	}
	getImportError := func() string {
		return fmt.Sprint(testenv.Must(s.svc.Dags().ListImportErrors(t.Context(), store.ImportErrorFilter{})).Items)
	}
	source := remote.URL + "/repo#main:dags"
	flags := []string{"--git", strings.Replace(remote.URL, "://", "://ci:"+password+"@", 1) + "/repo", "--ref=main", "--subdir=dags", "--git-interval=200ms"}
	s.runShell("git init -qb main repo; echo broken > repo/outside.dag")
	commit(`"1"`)
	s.startBundleServer(flags...)
	s.waitForValue("d=1", s.describeLoadedDags)
	assertContains(t, s.runDagc(1, "deploy", "repo/dags"), "the server follows "+source)

	commit("undefined")
	s.waitForValue("d=1 !"+source, s.describeLoadedDags)
	assertContains(t, getImportError(), "is not deployed", "d.dag:2")
	commit(`"2"`)
	s.waitForValue("d=2", s.describeLoadedDags)

	isDown.Store(true)
	s.waitForValue("d=2 !"+source, s.describeLoadedDags)
	shownText := getImportError() + s.runDagc(0, "audit") + s.runDagc(0, "deployments")
	assertContains(t, shownText, "cannot read "+source, "bundle.deploy")

	// A rollback outlives a restart while the repository is unreachable, and lasts until the next commit.
	s.runDagc(0, "deploy", "--rollback")
	s.requireNoError(s.process.Process.Signal(syscall.SIGTERM))
	for line := range s.logLines {
		shownText += line
	}
	if strings.Contains(shownText, password) {
		t.Errorf("the password is shown in %s", shownText)
	}
	s.startBundleServer(flags...)
	s.waitForValue("d=1 !"+source, s.describeLoadedDags)
	isDown.Store(false)
	s.waitForValue("d=1", s.describeLoadedDags)
	commit(`"3"`)
	s.waitForValue("d=3", s.describeLoadedDags)

	for _, url := range []string{"https://ci:" + password + "/x@127.0.0.1/r", "ci:" + password + "@127.0.0.1/r"} {
		if output := s.runDagc(2, "serve", "--git", url); strings.Contains(output, password) {
			t.Errorf("the password is shown in %s", output)
		}
	}
}
