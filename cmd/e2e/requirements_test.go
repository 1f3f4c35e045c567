package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"dagc/cmd/internal/testcluster"
	"dagc/runtime/engine"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

const buildNotice = "building the environment"

// writeWheels returns a directory with versions 1.0 and 2.0 of the package greeter.
func writeWheels(t *testing.T) string {
	testenv.RequireProgram(t, "install uv", "uv")
	dir := t.TempDir()
	for _, version := range []string{"1.0", "2.0"} {
		source := fmt.Sprintf("import os\nVERSION, IMPORT_PID = %q, os.getpid()\ndef main(): print(VERSION)\n", version)
		testenv.Must(0, testenv.WriteWheel(dir, "greeter", version, source))
	}
	return dir
}

// newRequirementsProject returns an empty project whose only source of packages is wheelDir.
func newRequirementsProject(t *testing.T) (p *operatorProject, wheelDir string) {
	wheelDir = writeWheels(t)
	python := testenv.RequireProgram(t, "install Python", "/usr/bin/python3", "python3")
	p = &operatorProject{t: t, dir: t.TempDir(), env: []string{
		"PATH=" + filepath.Dir(python) + ":" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "DAGC_HOME=" + t.TempDir(), "UV_OFFLINE=1",
	}}
	p.writeFile("uv.toml", fmt.Sprintf("no-index = true\nfind-links = [%q]\n", wheelDir))
	return p, wheelDir
}

func (p *operatorProject) writeFile(name, text string) {
	path := filepath.Join(p.dir, name)
	testenv.Must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	testenv.Must(0, os.WriteFile(path, []byte(text), 0o700))
}

func formatVersionDag(keys string) string {
	return `dag versions { @task read -> string { python = "import greeter; return greeter.VERSION"; ` + keys + " } }\n"
}

func assertBuildCount(t *testing.T, log string, expected int) {
	t.Helper()
	if actual := strings.Count(log, buildNotice); actual != expected {
		t.Errorf("expected %d builds, actual %d:\n%s", expected, actual, log)
	}
}

func TestRequirements_BuildOnceForConcurrentTries(t *testing.T) {
	t.Parallel()
	p, _ := newRequirementsProject(t)
	p.writeFile("jobs.py", "import subprocess\ndef run(): return subprocess.check_output(['greeter'], text=True).strip()\n")
	p.writeFile("a.dag", `dag a {
  defaults { requirements = ["greeter==1.*"] }
  @task body -> string { python = "import greeter; return greeter.VERSION" }
  @task script -> string { python_callable = "jobs:run" }
  @task forked -> bool { python = "import greeter, os; return greeter.IMPORT_PID != os.getpid()"; preload = ["greeter"] }
  @task no_hook -> bool { python = "import sys; return '_virtualenv' not in sys.modules" }
  @task without { python = "import greeter"; requirements = [] }
}`)
	var logs [2]string
	var runs sync.WaitGroup
	for i := range logs {
		runs.Go(func() {
			instance := *p
			instance.env = append([]string{}, p.env...)
			instance.env = append(instance.env, "DAGC_HOME="+t.TempDir())
			logs[i] = instance.runDag(map[string]string{
				"body": `success 1 "1.0"`, "script": `success 1 "1.0"`, "forked": "success 1 true", "without": "No module named 'greeter'",
				"no_hook": "success 1 true",
			}, "a.dag")
		})
	}
	runs.Wait()
	assertBuildCount(t, logs[0]+logs[1], 1)
}

func TestRequirements_ChangedFileGivesNewEnvironmentAndCacheMiss(t *testing.T) {
	t.Parallel()
	p, _ := newRequirementsProject(t)
	p.writeFile("a.dag", formatVersionDag(`requirements = "deps/requirements.txt"; cache = 1d`))
	p.writeFile("deps/requirements.txt", "\ufeff-r base.txt  # shared\r\n")
	p.writeFile("deps/base.txt", "greeter==1.0\r\n")
	assertBuildCount(t, p.runDag(map[string]string{"read": `"1.0"`}, "a.dag"), 1)
	assertContains(t, p.runDag(map[string]string{"read": `"1.0"`}, "a.dag"), "cache hit")
	p.writeFile("deps/base.txt", "greeter==2.0\r\n")
	assertContains(t, p.runDag(map[string]string{"read": `"2.0"`}, "a.dag"), "the files that it names changed", buildNotice)
}

func TestRequirements_FollowProjectLockFile(t *testing.T) {
	t.Parallel()
	p, wheelDir := newRequirementsProject(t)
	p.writeFile("a.dag", formatVersionDag(`requirements = "pyproject.toml"`))
	p.writeFile("pyproject.toml", "[project]\nname = 'etl'\nversion = '1'\nrequires-python = '>=3.8'\ndependencies = ['greeter']\n")
	lock := exec.CommandContext(t.Context(), "uv", "lock", "--upgrade-package", "greeter==1.0")
	lock.Dir = p.dir
	lock.Env = p.env
	p.runDag(map[string]string{"read": `"2.0"`}, "a.dag")
	if output, err := lock.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	p.runDag(map[string]string{"read": `"1.0"`}, "a.dag")

	// A local wheel that is rebuilt with the same name is installed again.
	p.writeFile("a.dag", formatVersionDag(fmt.Sprintf("requirements = %q", wheelDir+"/greeter-1.0-py3-none-any.whl")))
	p.runDag(map[string]string{"read": `"1.0"`}, "a.dag")
	testenv.Must(0, testenv.WriteWheel(wheelDir, "greeter", "1.0", "VERSION = 'rebuilt'"))
	p.runDag(map[string]string{"read": `"rebuilt"`}, "a.dag")
}

func TestRequirements_RebuildChangedLocalPackage(t *testing.T) {
	t.Parallel()
	p, wheelDir := newRequirementsProject(t)
	p.writeFile("a.dag", formatVersionDag(`requirements = "requirements.txt"`))
	p.writeFile("requirements.txt", "./lib\n")
	p.writeFile("lib/pyproject.toml", "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n")
	for _, version := range []string{"1.0", "2.0"} {
		p.writeFile("lib/backend.py", fmt.Sprintf(`import os, shutil
def build_wheel(output_dir, *args, **kwargs):
    return os.path.basename(shutil.copy("%s/greeter-%s-py3-none-any.whl", output_dir))
`, wheelDir, version))
		p.runDag(map[string]string{"read": `success 1 "` + version}, "a.dag")
	}
}

func TestRequirements_NeverUseInterruptedBuild(t *testing.T) {
	t.Parallel()
	p, _ := newRequirementsProject(t)
	p.writeFile("a.dag", formatVersionDag(`requirements = "greeter"`))
	// This uv kills its dagc after the environment has been created, and before a package is installed.
	p.writeFile("bin/uv", fmt.Sprintf("#!/bin/sh\n[ $1 = pip ] && exec kill -9 $PPID\nexec %q \"$@\"\n", testenv.Must(exec.LookPath("uv"))))
	killed := exec.CommandContext(t.Context(), "dagc", "run", "a.dag")
	killed.Dir = p.dir
	killed.Env = append([]string{strings.Replace(p.env[0], "=", "="+p.dir+"/bin:", 1)}, p.env[1:]...)
	if output, _ := killed.CombinedOutput(); killed.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Fatalf("dagc was not killed:\n%s", output)
	}
	assertBuildCount(t, p.runDag(map[string]string{"read": `"2.0"`}, "a.dag"), 1)
	assertBuildCount(t, p.runDag(map[string]string{"read": `"2.0"`}, "a.dag"), 0)
}

func TestRequirements_ReportFailuresAndRemoveIdleEnvironments(t *testing.T) {
	t.Parallel()
	p, _ := newRequirementsProject(t)
	cacheDir := t.TempDir()
	p.env = append(p.env, "XDG_CACHE_HOME="+cacheDir, "HOME="+cacheDir)
	p.writeFile("a.dag", formatVersionDag(`requirements = "greeter"`))
	p.runDag(map[string]string{"read": "success"}, "a.dag")
	links := testenv.Must(filepath.Glob(cacheDir + "/dagc/environments/*/current"))
	if len(links) != 1 {
		t.Fatalf("expected one environment, actual %q", links)
	}
	testenv.Must(0, os.Chtimes(filepath.Dir(links[0]), time.Time{}, time.Now().AddDate(0, 0, -31)))

	p.writeFile("a.dag", `dag a {
  @task no_version { python = "pass"; requirements = "greeter==3" }
  @task no_file { python = "pass"; requirements = "absent.txt" }
  @task no_uv { python = "pass"; requirements = "other"; interpreter = "/bin/sh"; env = {PATH: "/absent"} }
}`)
	log := p.runDag(map[string]string{
		"no_version": "`uv pip` ended with exit code 1", "no_file": "absent.txt: no such file", "no_uv": "install uv",
	}, "a.dag")
	assertContains(t, log, "greeter==3")
	if remaining := testenv.Must(filepath.Glob(cacheDir + "/dagc/environments/*/*")); len(remaining) > 0 {
		t.Errorf("expected no environment, actual %q", remaining)
	}
}

func TestRequirements_ApplyToOperators(t *testing.T) {
	t.Parallel()
	p, wheelDir := newRequirementsProject(t)
	// Airflow has no wheel here, so this package puts an installed Airflow on the environment's sys.path.
	sitePackages := testenv.Must(filepath.Glob(findAirflowDirectory(t) + "/../lib/python3.??/site-packages"))[0]
	source := fmt.Sprintf("import site; site.addsitedir(%q)", sitePackages)
	testenv.Must(0, testenv.WriteWheel(wheelDir, "sitecustomize", "1.0", source))
	p.writeFile("legacy.py", `import greeter
from airflow.sdk import DAG, BaseOperator
class Version(BaseOperator):
    def execute(self, context): return greeter.VERSION
with DAG("a"): Version(task_id="delegated")
`)
	p.writeFile("custom.py", strings.Split(p.readFile("legacy.py"), "with DAG")[0])
	p.writeFile("a.dag", fmt.Sprintf(`dag a {
  defaults { interpreter = %q; requirements = ["sitecustomize", "greeter==1.0"] }
  @task built -> string { operator = "custom.Version" }
  @task delegated -> string { airflow_task = "legacy.py" }
}`, findAirflowDirectory(t)+"/python3"))
	assertBuildCount(t, p.runDag(map[string]string{"built": `success 1 "1.0"`, "delegated": `success 1 "1.0"`}, "a.dag"), 1)
}

func TestRequirements_BuildOnWorker(t *testing.T) {
	t.Parallel()
	wheelDir := writeWheels(t)
	python := testenv.RequireProgram(t, "install Python", "/usr/bin/python3", "python3")
	c := testcluster.New(t, "dagc", testdb.NewSchema(t, testdb.Postgres(t)), map[string]string{
		"requirements.txt": "--no-index\n--find-links " + wheelDir + "\ngreeter==1.0\n",
		"a.dag":            formatVersionDag(fmt.Sprintf(`requirements = "requirements.txt"; interpreter = %q; env = {UV_OFFLINE: 1}`, python)),
	})
	server := c.StartServer("server", "--nats=embedded")
	c.StartWorker("a", "default")
	c.Trigger(server, "versions", "r")
	c.WaitForRun("versions", "r", engine.RunSuccess)
}
