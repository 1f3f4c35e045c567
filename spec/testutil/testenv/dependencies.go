// Package testenv provides the external dependencies of tests, such as programs and servers.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// RequireProgram returns the path of the first of candidates that is installed. Each is a name to look up on PATH,
// or a glob of absolute paths. If there is none, the test is skipped, or fails under CI=true, with
// installHint in the message.
func RequireProgram(t testing.TB, installHint string, candidates ...string) string {
	t.Helper()
	for _, candidate := range candidates {
		matches, _ := filepath.Glob(candidate)
		if !filepath.IsAbs(candidate) {
			matches = []string{candidate}
		}
		for _, match := range matches {
			if path, err := exec.LookPath(match); err == nil {
				return path
			}
		}
	}
	SkipMissing(t, candidates[0], installHint)
	return ""
}

// SkipMissing skips the test because dependency is not installed, or fails it under CI=true.
func SkipMissing(t testing.TB, dependency, installHint string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing: %s", dependency, installHint)
	}
	t.Skipf("%s is missing: %s", dependency, installHint)
}

// Must returns v, or panics if err is not nil.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
