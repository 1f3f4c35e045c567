package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// findPandasInterpreter returns the first python3 on PATH that has pandas, or an empty string.
func findPandasInterpreter() string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path, err := exec.Command(filepath.Join(dir, "python3"), "-c", "import sys, pandas; print(sys.executable)").Output()
		if err == nil {
			return strings.TrimSpace(string(path))
		}
	}
	return ""
}

// benchmarkPreload compares a chain of tasks that import pandas with and without `preload`.
// The time with `preload` includes the start of the fork server.
func benchmarkPreload(b *bench) error {
	const (
		taskCount  = 20
		minSpeedup = 10
		baseline   = "the rate of pandas without preload"
	)
	python := findPandasInterpreter()
	if python == "" {
		b.reportTarget(baseline, 0, false, false)
		return nil
	}
	newSubject := func(name, modules string) *subject {
		var text strings.Builder
		fmt.Fprintf(&text, "dag %s {\n  defaults { interpreter = %q; preload = [%s] }\n", name, python, modules)
		text.WriteString("  @task step(n: int) -> int { python = \"import pandas; return int(pandas.Series([n, 1]).sum())\" }\n")
		text.WriteString("  step(0) as t0\n")
		for i := 1; i < taskCount; i++ {
			fmt.Fprintf(&text, "  step(t%d.output) as t%d\n", i-1, i)
		}
		return b.newDagcSubject(taskCount, map[string]string{name + ".dag": text.String() + "}\n"}, "run", name+".dag")
	}
	forked := newSubject("forked", `"pandas"`)
	cold := newSubject("cold", "")
	cold.name = "dagc without preload"
	if err := b.measureSubjects("task", forked, cold); err != nil {
		return err
	}
	b.checkMinSpeedup(minSpeedup, baseline, forked, cold)
	return nil
}
