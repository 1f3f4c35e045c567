package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCustomAction_Runs(t *testing.T) {
	t.Setenv("DAGC_HOME", filepath.Join(t.TempDir(), "state"))
	var out strings.Builder
	if err := run(t.Context(), "words.pipeline", &out); err != nil {
		t.Fatal(err, out.String())
	}
	if expected := "count: success 5\nfetch: success \"a rose is a rose is a rose\"\nreport: success \"5 words\"\n"; out.String() != expected {
		t.Errorf("actual:\n%sexpected:\n%s", out.String(), expected)
	}
}

func TestCustomAction_RejectsUnknownKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "wrong.dag")
	if err := os.WriteFile(path, []byte(`dag d { @task t { count_words = "a"; min_lengh = 2 } }`), 0o644); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := run(t.Context(), path, &out); err == nil || !strings.Contains(out.String(), "did you mean `min_length`?") {
		t.Errorf("got %v:\n%s", err, out.String())
	}
}
