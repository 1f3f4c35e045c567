package airflow

import (
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dagc/compiler"
	"dagc/spec/testutil/testenv"
	"dagc/stdlib"
)

var (
	record = flag.Bool("record", false, "rewrite testdata/description.json with the installed Airflow")
	update = flag.Bool("update", false, "rewrite testdata/translation.golden")
)

const (
	descriptionPath = "testdata/description.json"
	translationPath = "testdata/translation.golden"
)

// recordDescription runs the importer's Python half on testdata/dags, and stores its output without host paths.
func recordDescription(t *testing.T) {
	options := testenv.Must(Options{Path: "testdata/dags", Interpreter: Interpreter(), NativeOnly: true}.resolvePaths())
	t.Setenv("AIRFLOW_HOME", t.TempDir())
	t.Setenv("PYTHONPATH", "")
	var description strings.Builder
	err := runDescriber(t.Context(), options, func(output io.Reader) error {
		for line := range strings.Lines(string(testenv.Must(io.ReadAll(output)))) {
			line = strings.ReplaceAll(line, options.Path, "/dags")
			description.WriteString(string(testenv.Must(json.MarshalIndent(json.RawMessage(line), "", " "))) + "\n")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	writeTestFile(t, descriptionPath, description.String())
}

func writeTestFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestTranslate_TranslatesRecordedDescription(t *testing.T) {
	if *record {
		recordDescription(t)
	}
	translation := Import{Files: map[string]string{}}
	description := bytes.NewReader(testenv.Must(os.ReadFile(descriptionPath)))
	err := translateAll(description, Options{NativeOnly: true, Actions: stdlib.Actions()}, func(step *Import) error {
		maps.Copy(translation.Files, step.Files)
		translation.Reports = append(translation.Reports, step.Reports...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}

	outputDir := t.TempDir()
	var actual strings.Builder
	actual.Write(testenv.Must(json.MarshalIndent(translation.Reports, "", "  ")))
	for _, name := range slices.Sorted(maps.Keys(translation.Files)) {
		actual.WriteString("\n-- " + name + " --\n")
		if !strings.HasPrefix(name, "airflow_shim/") { // The shim is copied verbatim.
			actual.WriteString(translation.Files[name])
		}
		writeTestFile(t, filepath.Join(outputDir, name), translation.Files[name])
	}
	if *update {
		writeTestFile(t, translationPath, actual.String())
	}
	if diff := cmp.Diff(string(testenv.Must(os.ReadFile(translationPath))), actual.String()); diff != "" {
		t.Errorf("the translation differs from %s, which -update rewrites (-expected +actual):\n%s", translationPath, diff)
	}

	options := compiler.Options{Actions: stdlib.Actions()}
	result := testenv.Must(compiler.Compile([]string{filepath.Join(outputDir, "orders.dag")}, options))
	if result.Diagnostics.HasErrors() {
		t.Errorf("the translation does not compile: %s", result.Diagnostics[0].Message)
	}
}
