package worker_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/spec/testutil/testenv"
	"dagc/stdlib/eval"
)

// runCached runs workload with cache, stores its success there, and returns its log.
func runCached(t *testing.T, r *fixture, cache *singleEntryCache, workload *worker.Workload) string {
	t.Helper()
	workload.Task.Cache = ir.Duration(time.Hour)
	workload.Cache = cache
	result, log := r.runExpecting(t, workload, engine.Succeeded)
	if !result.Cached {
		cache.entry = &worker.CacheEntry{Key: result.CacheKey, RunID: "r1", At: r.now}
	}
	return log
}

func appendToFile(t *testing.T, path, text string) {
	t.Helper()
	assertEqual(t, os.MkdirAll(filepath.Dir(path), 0o700), nil)
	content, _ := os.ReadFile(path) // The file may not exist yet.
	assertEqual(t, os.WriteFile(path, append(content, text...), 0o700), nil)
}

func TestCache_MissesAfterNamedFileChanges(t *testing.T) {
	testenv.RequireProgram(t, "install Python 3.8 or later", "python3")
	t.Parallel()
	r := newFixture(t)
	for name, content := range map[string]string{
		"bin/job.sh":      "#!/bin/sh\n. \"$(dirname \"$0\")/lib.sh\"\n",
		"bin/lib.sh":      "",
		"data/a b.csv":    "",
		"etl/__init__.py": "",
		"etl/jobs.py":     "from . import (  # helpers\n    util,\n)\ndef run(): pass\n",
		"etl/util.py":     "import os, settings as s\n",
		"settings.py":     "",
		"bin/plugin.py":   "",
		"js/main.js":      "require('./a'); require('fs').appendFileSync('log', 'x')\n",
		"js/a.js":         "import('./lib')\n",
		"js/lib/index.js": "",
		"job.rb":          "require_relative 'helper'\n",
		"helper.rb":       "",
		"Makefile":        "all:\n\t@bin/job.sh\n",
		"unrelated.py":    "",
	} {
		appendToFile(t, filepath.Join(r.dir, name), content)
	}
	for _, c := range []struct {
		action      string
		code        ir.Expr
		changedFile string
	}{
		{"bash", parseTemplate("echo $(./bin/job.sh)"), "bin/job.sh"},
		{"bash", parseTemplate("bin/job.sh; date >> log; true --out log; echo | tee -a log"), "bin/lib.sh"},
		{"bash", parseTemplate(`cd bin && script=job.sh && sh -c "./$script"`), "bin/job.sh"},
		{"bash", parseTemplate(`wc -l < data/{{ "a b" }}.csv`), "data/a b.csv"},
		{"bash", parseTemplate(`cat data/*.csv`), "data/a b.csv"},
		{"bash", parseTemplate(`true python3 -m etl.jobs`), "etl/util.py"},
		{"bash", parseTemplate(`true node js/main.js; date >> log`), "js/lib/index.js"},
		{"bash", parseTemplate(`true node -e 'require("./js/a.js")'`), "js/a.js"},
		{"bash", parseTemplate(`true ruby job.rb`), "helper.rb"},
		{"bash", parseTemplate(`true make -s`), "bin/job.sh"},
		{"bash", parseTemplate(`PATH=$PWD/bin:$PATH; job.sh`), "bin/job.sh"},
		{"bash", parseTemplate(`PATH=bin:$PATH job.sh`), "bin/job.sh"},
		{"python", eval.ConstExpr(`import sys; sys.path.insert(0, "bin"); import plugin`), "bin/plugin.py"},
		{"exec", newCodeExpr(`["true", "--input=data/a b.csv"]`), "data/a b.csv"},
		{"python", eval.ConstExpr(`open("data/a b.csv").read(); open("log", "a").write("x")`), "data/a b.csv"},
		{"python", eval.ConstExpr("from etl.jobs import run"), "etl/__init__.py"},
		{"python_callable", eval.ConstExpr("etl.jobs:run"), "settings.py"},
	} {
		cache := &singleEntryCache{}
		runCached(t, r, cache, r.newWorkload(c.action, c.code, nil))
		appendToFile(t, filepath.Join(r.dir, "unrelated.py"), "# edited\n")
		assertContains(t, runCached(t, r, cache, r.newWorkload(c.action, c.code, nil)), "cache hit")
		appendToFile(t, filepath.Join(r.dir, c.changedFile), "# edited\n")
		assertContains(t, runCached(t, r, cache, r.newWorkload(c.action, c.code, nil)), "cache miss: the files that it names changed")
	}
}

func TestCache_MissesAfterProgramOnTaskPathChanges(t *testing.T) {
	t.Parallel()
	r := newFixture(t)
	cache := &singleEntryCache{}
	runJob := func() string {
		workload := r.newBashWorkload("job.sh", nil)
		workload.Task.Fields["env"] = newCodeExpr(`{"PATH": "bin:/usr/bin:/bin"}`)
		return runCached(t, r, cache, workload)
	}
	appendToFile(t, filepath.Join(r.dir, "bin/job.sh"), "#!/bin/sh\n")
	runJob()
	assertContains(t, runJob(), "cache hit")
	appendToFile(t, filepath.Join(r.dir, "bin/job.sh"), "# edited\n")
	assertContains(t, runJob(), "cache miss: the files that it names changed")
}

func TestCache_MissesAfterInheritedVariableChanges(t *testing.T) {
	r := newFixture(t)
	cache := &singleEntryCache{}
	t.Setenv("STAGE", "dev")
	runCached(t, r, cache, r.newBashWorkload("echo $STAGE", nil))
	t.Setenv("UNRELATED", "1")
	assertContains(t, runCached(t, r, cache, r.newBashWorkload("echo $STAGE", nil)), "cache hit")
	t.Setenv("STAGE", "prod")
	assertContains(t, runCached(t, r, cache, r.newBashWorkload("echo $STAGE", nil)), "the environment variables that it reads changed")
}
