package sourcewriter

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"dagc/compiler"
	"dagc/lang/diag"
	"dagc/lang/format"
	"dagc/spec/ir"
)

// Format returns data in the canonical style, or the diagnostics that prevent formatting.
func Format(path string, data []byte) ([]byte, diag.List) {
	if len(data) > ir.MaxSourceBytes {
		fileSpan := diag.NewSource(path, nil).Span(0, 0)
		return nil, diag.List{diag.Errorf(fileSpan, "too-large", "%s is larger than the limit of %d MiB", path, ir.MaxSourceBytes>>20)}
	}
	text, problems := format.Source(diag.NewSource(path, data))
	text = strings.ReplaceAll(text, "\n", detectLineEnding(data))
	if bytes.HasPrefix(data, []byte(bom)) {
		text = bom + text
	}
	return []byte(text), problems
}

// FormatResult is the result of formatting one file.
type FormatResult struct {
	Changed  bool
	Problems diag.List
	Err      error
}

// FormatFiles formats files in parallel. With checkOnly it reports the changes without writing them.
func FormatFiles(files []compiler.File, checkOnly bool) []FormatResult {
	outcomes := make([]FormatResult, len(files))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range files {
		group.Go(func() error {
			outcomes[i] = formatFile(file.Path, checkOnly)
			return nil
		})
	}
	_ = group.Wait() // Errors are reported per file.
	return outcomes
}

func formatFile(path string, checkOnly bool) FormatResult {
	data, err := compiler.ReadFile(path)
	if err != nil {
		return FormatResult{Err: fmt.Errorf("cannot read %s: %w", path, err)}
	}
	formatted, problems := Format(path, data)
	outcome := FormatResult{Problems: problems, Changed: len(problems) == 0 && !bytes.Equal(data, formatted)}
	if outcome.Changed && !checkOnly {
		outcome.Err = writeFile(path, formatted)
	}
	return outcome
}
