package compiler_test

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dagc/compiler"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

func newOptions() compiler.Options {
	return compiler.Options{Actions: stdlib.Actions(), Now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
}

func compile(t testing.TB, path string) *compiler.Result {
	t.Helper()
	result, err := compiler.Compile([]string{path}, newOptions())
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// compileText compiles text as the file at path.
func compileText(t testing.TB, path, text string) *compiler.Result {
	t.Helper()
	abs, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	o := newOptions()
	o.Buffers = map[string][]byte{abs: []byte(text)}
	o.Index = true
	result, err := compiler.Compile([]string{path}, o)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func formatDiagnostics(problems diag.List) string {
	var text strings.Builder
	_ = diag.WriteText(&text, problems, false)
	return text.String()
}

func encodeProgram(t testing.TB, result *compiler.Result) []byte {
	t.Helper()
	if result.Diagnostics.HasErrors() {
		t.Fatal(formatDiagnostics(result.Diagnostics))
	}
	var data bytes.Buffer
	if err := ir.Encode(&data, compiler.Program(result.Units...)); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func glob(t testing.TB, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern)
		if len(matches) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		paths = append(paths, matches...)
	}
	return paths
}

func readText(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

const (
	errorCases   = "../spec/conformance/errors/*.dag"
	programCases = "../spec/conformance/programs/*.dag"
)

var expectationPattern = regexp.MustCompile(`expect ([a-z0-9-]+)(?: ("(?:[^"\\]|\\.)*"))?`)

// Each `// expect CODE "text"` must match a diagnostic on its line, and each diagnostic must be expected.
func TestConformance_ReportsExpectedErrors(t *testing.T) {
	for _, path := range glob(t, errorCases) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			result := compile(t, path)
			sources := []*diag.Source{result.Units[0].Syntax.Source}
			for _, d := range result.Diagnostics {
				if !slices.Contains(sources, d.Span.Source) {
					sources = append(sources, d.Span.Source)
				}
			}
			unmatched := result.Diagnostics
			for _, source := range sources {
				for i, line := range strings.Split(source.Text, "\n") {
					for _, expected := range expectationPattern.FindAllStringSubmatch(line, -1) {
						words, _ := strconv.Unquote(expected[2])
						index := slices.IndexFunc(unmatched, func(d *diag.Diagnostic) bool {
							return d.Span.Source == source && d.Span.StartPosition().Line == i+1 && d.Code == expected[1] && strings.Contains(d.FullMessage(), words)
						})
						if index < 0 {
							t.Errorf("%s:%d: missing: %s", source.Path, i+1, expected[0])
							continue
						}
						unmatched = slices.Delete(unmatched, index, index+1)
					}
				}
			}
			if len(unmatched) > 0 {
				t.Errorf("unexpected diagnostics:\n%s", formatDiagnostics(unmatched))
			}
		})
	}
}

func validPrograms(t testing.TB) []string {
	return glob(t, programCases, "../examples/*.dag", "../examples/*/*.dag", "../stdlib/modules/*.dag")
}

func TestCompile_ProducesValidIR(t *testing.T) {
	for _, path := range validPrograms(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			result := compile(t, path)
			if len(result.Diagnostics) > 0 {
				t.Fatal(formatDiagnostics(result.Diagnostics))
			}
			data := encodeProgram(t, result)
			if _, err := ir.Decode(data); err != nil {
				t.Fatal(err)
			}
			if recompiled := encodeProgram(t, compile(t, path)); !bytes.Equal(data, recompiled) {
				t.Errorf("two compilations differ:\n%s", cmp.Diff(string(data), string(recompiled)))
			}
		})
	}
}

func TestCompile_IgnoresFileEncodingVariants(t *testing.T) {
	hashes := func(result *compiler.Result) (list []string) {
		encodeProgram(t, result)
		for _, d := range result.Units[0].Dags {
			list = append(list, d.Hash)
		}
		return list
	}
	for _, path := range validPrograms(t) {
		text := readText(t, path)
		clean := compile(t, path)
		saved := "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
		if diff := cmp.Diff(string(encodeProgram(t, clean)), string(encodeProgram(t, compileText(t, path, saved)))); diff != "" {
			t.Errorf("%s with a BOM and CRLF:\n%s", path, diff)
		}
		for name, variant := range map[string]string{
			"no last newline": strings.TrimRight(text, "\n"),
			"tabs":            regexp.MustCompile(`(?m)^  `).ReplaceAllString(text, "\t"),
			"comments":        "// One more comment.\n\n" + text,
		} {
			if !slices.Equal(hashes(clean), hashes(compileText(t, path, variant))) {
				t.Errorf("%s with %s has another hash", path, name)
			}
		}
	}
}

// The rendered text is kept so that changes of wording and layout get reviewed.
func TestDiagnostics_MatchGoldenFile(t *testing.T) {
	actual := formatDiagnostics(compile(t, "testdata/rendered.dag").Diagnostics)
	if *update {
		if err := os.WriteFile("testdata/rendered.txt", []byte(actual), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(readText(t, "testdata/rendered.txt"), actual); diff != "" {
		t.Error(diff)
	}
}
