package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestTutorial_CommandsSucceed saves the tutorial's files and runs its commands in order.
func TestTutorial_CommandsSucceed(t *testing.T) {
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "dags"), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```(dag|sh)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if strings.HasPrefix(block[2], "dag ") {
			if err := os.WriteFile(filepath.Join(dir, "dags", "words.dag"), []byte(block[2]), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if block[1] == "sh" {
			cmd := exec.CommandContext(t.Context(), "bash", "-ec", block[2])
			cmd.Dir = dir
			cmd.Env = append(os.Environ(), "DAGC_HOME="+filepath.Join(dir, ".dagc"))
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%s%v\n%s", block[2], err, out)
			}
		}
	}
	if total, err := os.ReadFile(filepath.Join(dir, "dags", "total-2026-03-01.txt")); string(total) != "3\n" {
		t.Errorf("the total is %q (%v)", total, err)
	}
}
