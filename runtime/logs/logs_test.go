package logs

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func appendLog(t *testing.T, store Store, key Key, text string) {
	t.Helper()
	w, err := store.Append(key)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := io.WriteString(w, text); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
}

func TestDir_MapsEachIDToDistinctFile(t *testing.T) {
	dir := Dir(t.TempDir())
	fileNames := map[string]bool{}
	for _, id := range []string{"load", "Load", "load@1", "load.1", "..", ".", "", "../../x", "a/b", "a_b", "é", "\x00", strings.Repeat("x", 999), strings.Repeat("x", 1000)} {
		for _, index := range []int{-1, 1} {
			key := Key{Run: id, Task: id, MapIndex: index, Try: 1}
			appendLog(t, dir, key, "x")
			name := strings.ToLower(filepath.Base(dir.Path(key)))
			if fileNames[name] || filepath.Dir(filepath.Dir(dir.Path(key))) != string(dir) {
				t.Errorf("%q is at %s", id, dir.Path(key))
			}
			fileNames[name] = true
		}
		if err := dir.RemoveRun(id); err != nil {
			t.Fatal(err)
		}
	}
	if remaining, err := os.ReadDir(string(dir)); err != nil || len(remaining) > 0 {
		t.Errorf("left %v, %v", remaining, err)
	}
}

func TestTail_ReturnsLastLines(t *testing.T) {
	dir, key := Dir(t.TempDir()), Key{}
	if text, err := Tail(dir, key, 5); text != "" || err != nil {
		t.Errorf("a missing log gives %q, %v", text, err)
	}
	appendLog(t, dir, key, "one\ntwo é\n")
	appendLog(t, dir, key, "three\n")
	for lineCount, expected := range map[int]string{0: "", 2: "two é\nthree", 9: "one\ntwo é\nthree"} {
		if actual, _ := Tail(dir, key, lineCount); actual != expected {
			t.Errorf("the last %d lines are %q", lineCount, actual)
		}
	}
}

func TestFollow_CopiesFinalWrite(t *testing.T) {
	dir, key := Dir(t.TempDir()), Key{}
	var actual strings.Builder
	pollCount := 0
	err := Follow(t.Context(), &actual, dir, key, 0, func() (bool, error) {
		pollCount++
		if pollCount > 1 {
			appendLog(t, dir, key, "more\n")
		}
		return pollCount == 3, nil
	})
	if err != nil || actual.String() != "more\nmore\n" {
		t.Errorf("actual %q, %v", actual.String(), err)
	}
}
