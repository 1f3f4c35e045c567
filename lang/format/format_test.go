package format_test

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"dagc/lang/diag"
	"dagc/lang/format"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

func mustFormat(t *testing.T, text []byte) string {
	t.Helper()
	out, diagnostics := format.Source(diag.NewSource("x.dag", text))
	if len(diagnostics) > 0 {
		var report strings.Builder
		_ = diag.WriteText(&report, diagnostics, false)
		t.Fatalf("%s\n%s", report.String(), text)
	}
	return out
}

func TestSource_MatchesGoldenStyle(t *testing.T) {
	const path = "testdata/style.txtar"
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(archive.Files); i += 2 {
		input, expected := archive.Files[i], &archive.Files[i+1]
		actual := mustFormat(t, input.Data)
		if *update {
			expected.Data = []byte(actual)
		}
		if actual != string(expected.Data) {
			t.Errorf("%s gives\n%s", input.Name, actual)
		}
		if reformatted := mustFormat(t, expected.Data); reformatted != string(expected.Data) {
			t.Errorf("%s gives\n%s", expected.Name, reformatted)
		}
	}
	if *update {
		if err := os.WriteFile(path, txtar.Format(archive), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func TestSource_RejectsSyntaxErrors(t *testing.T) {
	text, diagnostics := format.Source(diag.NewSource("x.dag", []byte("dag a {\n  x = (1\n}\n")))
	if text != "" || len(diagnostics) != 1 || diagnostics[0].Code != "unmatched-bracket" {
		t.Errorf("actual %q and %v", text, diagnostics)
	}
}
