package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/home"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

// serveFixture is a workspace whose dags directory is scheduled by a real server.
type serveFixture struct {
	workspace
	svc *service.Service
	// program and env are the executable and the additional environment of the server.
	program string
	env     []string
	process *exec.Cmd
	// logLines is closed when the server exits.
	logLines chan string
}

func newServeFixture(t *testing.T) *serveFixture {
	t.Parallel()
	s := &serveFixture{workspace: workspace{t, t.TempDir()}, program: "dagc"}
	state, err := home.At(filepath.Join(s.dir, "state"))
	s.requireNoError(err)
	s.svc, err = service.Open(t.Context(), state)
	s.requireNoError(err)
	t.Cleanup(func() {
		s.runShell("dagc stop")
		s.svc.Close()
	})
	return s
}

func (s *serveFixture) requireNoError(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *serveFixture) writeFile(path, text string) {
	path = filepath.Join(s.dir, path)
	s.requireNoError(os.MkdirAll(filepath.Dir(path), 0o700))
	s.requireNoError(os.WriteFile(path, []byte(text), 0o600))
}

func (s *serveFixture) runShell(script string) {
	s.t.Helper()
	if out, err := s.newCommand("sh", "-ec", script).CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (s *serveFixture) newServeCommand(dir string, flags ...string) *exec.Cmd {
	cmd := s.newCommand(s.program, append([]string{"serve", dir, "--addr=127.0.0.1:0"}, flags...)...)
	cmd.Env = append(cmd.Env, s.env...)
	return cmd
}

func (s *serveFixture) startServer(dir string, flags ...string) {
	process := s.newServeCommand(dir, flags...)
	log := make(chan string, 10_000)
	stderr, err := process.StderrPipe()
	s.requireNoError(err)
	s.requireNoError(process.Start())
	go func() {
		defer close(log)
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			log <- lines.Text()
		}
	}()
	s.t.Cleanup(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	})
	s.process = process
	s.logLines = log
	s.waitForLog("msg=scheduling")
}

// waitForLog waits for the next line of the server's log that contains text.
func (s *serveFixture) waitForLog(text string) {
	s.t.Helper()
	var skippedLines []string
	for timeout := time.After(30 * time.Second); ; {
		select {
		case line, ok := <-s.logLines:
			skippedLines = append(skippedLines, line)
			if strings.Contains(line, text) {
				return
			} else if ok {
				continue
			}
		case <-timeout:
		}
		s.t.Fatalf("the server did not log %q, but:\n%s", text, strings.Join(skippedLines, "\n"))
	}
}

// waitForValue polls until actual returns expected.
func (s *serveFixture) waitForValue(expected string, actual func() string) {
	s.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); actual() != expected; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("actual %q, expected %q", actual(), expected)
		}
	}
}

// describeLoadedDags formats each dag as id=description, and then each file with an import error as !file.
func (s *serveFixture) describeLoadedDags() string {
	var descriptions []string
	dags, err := s.svc.Dags().ListDags(s.t.Context(), store.DagFilter{}, 0)
	s.requireNoError(err)
	for _, dag := range dags.Items {
		descriptions = append(descriptions, dag.ID+"="+dag.Description)
	}
	importErrors, err := s.svc.Dags().ListImportErrors(s.t.Context(), store.ImportErrorFilter{})
	s.requireNoError(err)
	for _, e := range importErrors.Items {
		descriptions = append(descriptions, "!"+e.File)
	}
	return strings.Join(descriptions, " ")
}

func (s *serveFixture) triggerRun(dag string) {
	_, err := request.Do(s.t.Context(), s.svc, "", request.Trigger{DagID: dag})
	s.requireNoError(err)
}

// describeTasks formats the tasks of the latest run of the dag d as id:state:tries.
func (s *serveFixture) describeTasks() string {
	run, err := s.svc.FindRun(s.t.Context(), "d", service.Latest)
	s.requireNoError(err)
	tasks, err := s.svc.Tasks(s.t.Context(), run, store.InstanceFilter{})
	s.requireNoError(err)
	var descriptions []string
	for _, task := range tasks {
		descriptions = append(descriptions, fmt.Sprintf("%s:%s:%d", task.ID, task.State, task.Tries))
	}
	return strings.Join(descriptions, " ")
}

func formatDagSource(id, description string) string {
	return fmt.Sprintf("dag %s {\n  description = %s\n  @task t {}\n}\n", id, description)
}

func TestServe_LoadsEdits(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("dags/a.dag", formatDagSource("a", `"1"`))
	s.writeFile("dags/b.dag", "import \"../lib/words.dag\" as words\n"+formatDagSource("b", "words.word"))
	s.writeFile("dags/c.dag", formatDagSource("c", `read("c.json")`))
	s.writeFile("lib/words.dag", `let word = "1"`)
	s.startServer("dags")
	s.waitForValue("a=1 b=1 !c.dag", s.describeLoadedDags)
	for _, step := range []struct{ path, text, expected string }{
		{"dags/a.dag", formatDagSource("a", `"2"`), "a=2 b=1 !c.dag"},
		{"dags/c.json", `"1"`, "a=2 b=1 c=1"},
		{"lib/words.dag", `let word = "2"`, "a=2 b=2 c=1"},
		{"dags/a.dag", "dag a {\n  descr", "a=2 b=2 c=1 !a.dag"},
		{"dags/c.dag", "", "a=2 b=2 c=1 !a.dag !c.dag"},
		{"dags/new folder/é.dag", formatDagSource("b", `"twin"`), "a=2 b=2 c=1 !a.dag !c.dag !new folder/é.dag"},
		{"dags/b.dag", "// It has moved.", "a=2 b=twin c=1 !a.dag !c.dag"},
	} {
		s.writeFile(step.path, step.text)
		s.waitForValue(step.expected, s.describeLoadedDags)
	}

	// The last valid version persists across a restart, and the run history persists after the file is deleted.
	s.requireNoError(s.process.Process.Signal(syscall.SIGTERM))
	s.waitForLog("msg=stopped")
	s.triggerRun("a")
	s.startServer("dags")
	s.waitForLog(`msg="run ended" dag=a`)
	s.runShell("rm dags/a.dag dags/c.dag; mv dags/new* dags/old")
	s.waitForValue("b=twin", s.describeLoadedDags)
	if run := s.getLatestRun("a"); run.State != engine.RunSuccess {
		t.Errorf("the run of the deleted dag is %q", run.State)
	}
}

func TestServe_RejectsUnknownDefine(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("dags/a.dag", "define stage: string = \"dev\"\n"+formatDagSource("a", "stage"))
	cmd := s.newServeCommand("dags", "--define=stag=prod")
	defer time.AfterFunc(30*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
	if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), "did you mean stage?") || strings.Contains(string(out), "msg=scheduling") {
		t.Errorf("%s", out)
	}
}

func TestServe_ReloadsAfterGitCheckout(t *testing.T) {
	testenv.RequireProgram(t, "install git", "git")
	s := newServeFixture(t)
	const commit = "git add dags; git -c user.name=t -c user.email=t@example.com -c commit.gpgsign=false commit -qm c; "
	s.writeFile("dags/a.dag", formatDagSource("a", `"1"`))
	s.runShell("git init -q -b one; " + commit + "git checkout -qb two; git rm -q dags/a.dag")
	s.writeFile("dags/sub/a.dag", formatDagSource("a", `"2"`))
	s.runShell(commit)
	s.startServer("dags")
	for _, branch := range []string{"one 1", "two 2", "one 1"} {
		name, version, _ := strings.Cut(branch, " ")
		s.runShell("git checkout -q " + name)
		s.waitForValue("a="+version, s.describeLoadedDags)
	}
}

func TestServe_ReloadsAfterSymlinkSwap(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("releases/1/dags/a.dag", formatDagSource("a", `"1"`))
	s.writeFile("releases/2/dags/a.dag", formatDagSource("a", `"2"`))
	s.runShell("ln -s releases/1 current; ln -s releases/2 next")
	s.startServer("current/dags")
	s.requireNoError(os.Rename(filepath.Join(s.dir, "next"), filepath.Join(s.dir, "current")))
	s.waitForValue("a=2", s.describeLoadedDags)
	s.writeFile("releases/2/dags/a.dag", formatDagSource("a", `"3"`))
	s.waitForValue("a=3", s.describeLoadedDags)
}

// The first task of blockingDag runs until the file go exists.
const blockingDag = `dag d {
  @task first { bash = "echo $$ >> pids; until test -e go; do sleep 0.02; done"; retries = 1; retry_delay = 1ms }
  @task second { bash = "true" }
  first >> second
}`

func (s *serveFixture) startBlockingRun(flags ...string) {
	s.writeFile("dags/d.dag", blockingDag)
	s.startServer("dags", flags...)
	s.triggerRun("d")
	s.runShell("until test -s dags/pids; do sleep 0.02; done")
}

func TestServe_DrainsOnSIGTERM(t *testing.T) {
	s := newServeFixture(t)
	s.startBlockingRun("--drain-timeout=10m")
	if out, _ := s.newServeCommand("dags").CombinedOutput(); !strings.Contains(string(out), "another `dagc serve`") {
		t.Errorf("a second server: %s", out)
	}
	s.requireNoError(s.process.Process.Signal(syscall.SIGTERM))
	s.waitForValue("false", func() string {
		activity, err := s.svc.GetActivity(t.Context())
		s.requireNoError(err)
		return fmt.Sprint(activity.Scheduling)
	})
	s.writeFile("dags/go", "")
	s.waitForLog("msg=stopped")
	s.requireNoError(s.process.Wait())
	s.waitForValue("first:success:1 second:scheduled:0", s.describeTasks)
	s.startServer("dags")
	s.waitForValue("first:success:1 second:success:1", s.describeTasks)
}

func TestServe_RetriesTryThatOutlastsDrain(t *testing.T) {
	s := newServeFixture(t)
	s.startBlockingRun("--drain-timeout=10ms")
	s.stopServer(syscall.SIGTERM)
	s.startServer("dags")
	s.waitForValue("first:running:2 second:none:0", s.describeTasks)
	s.writeFile("dags/go", "")
	s.waitForValue("first:success:2 second:success:1", s.describeTasks)
}

func TestRun_DoesNotAffectServerSchedule(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("dags/a.dag", `asset x = "x"
dag d { schedule = "@daily"; paused = true; @task t { outlets = [x] } }
dag consumer { schedule = x; @task t {} }`)
	s.startServer("dags")
	s.runShell("dagc run dags/a.dag --dag d --date " + time.Now().UTC().Format(time.DateOnly))
	_, err := request.Do(t.Context(), s.svc, "", request.Pause{DagIDs: []string{"d"}})
	s.requireNoError(err)
	s.waitForLog(`msg="run ended" dag=d run=scheduled__`)
	s.waitForLog(`msg="run ended" dag=consumer`)
	events, err := s.svc.Assets().ListEvents(t.Context(), store.EventFilter{})
	if err != nil || events.Total != 1 {
		t.Errorf("%d events: %v", events.Total, err)
	}
}
