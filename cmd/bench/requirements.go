package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"dagc/spec/testutil/testenv"
)

// benchmarkRequirements measures what a cached environment adds to a try. The warm-up run builds the environment.
func benchmarkRequirements(b *bench) error {
	const (
		taskCount = 40
		target    = "10 ms added to a try"
	)
	if _, err := exec.LookPath("uv"); errors.Is(err, exec.ErrNotFound) {
		b.reportTarget(target, 0, false, false)
		return nil
	}
	// The baseline is an empty virtual environment, since the packages of a system's Python slow its startup.
	python := filepath.Join(b.dir, "venv", "bin", "python")
	if output, err := exec.Command("python3", "-m", "venv", "--without-pip", filepath.Join(b.dir, "venv")).CombinedOutput(); err != nil {
		return fmt.Errorf("creating a virtual environment: %w: %s", err, output)
	}
	wheelDir := filepath.Join(b.dir, "wheels")
	if err := os.MkdirAll(wheelDir, 0o700); err != nil {
		return err
	}
	if err := testenv.WriteWheel(wheelDir, "greeter", "1.0", ""); err != nil {
		return err
	}
	newSubject := func(name, requirements string) *subject {
		var text strings.Builder
		fmt.Fprintf(&text, "dag %s {\n  defaults { interpreter = %q; requirements = [%s] }\n", name, python, requirements)
		text.WriteString("  @task step(n: int) -> int { python = \"return n + 1\" }\n  step(0) as t0\n")
		for i := 1; i < taskCount; i++ {
			fmt.Fprintf(&text, "  step(t%d.output) as t%d\n", i-1, i)
		}
		files := map[string]string{name + ".dag": text.String() + "}\n", "requirements.txt": "--no-index\n--find-links wheels\ngreeter\n"}
		s := b.newDagcSubject(taskCount, files, "run", name+".dag")
		s.env = append(s.env, "XDG_CACHE_HOME="+filepath.Join(b.dir, ".cache"))
		return s
	}
	cached := newSubject("cached", `"requirements.txt"`)
	plain := newSubject("plain", "")
	plain.name = "dagc without requirements"
	if err := b.measureSubjects("task", cached, plain); err != nil {
		return err
	}
	b.checkMaxRatio(1, target, cached.timePerUnit()-plain.timePerUnit(), 10*time.Millisecond)
	return nil
}
