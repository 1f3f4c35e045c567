package sourcewriter

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"dagc/compiler"
	"dagc/lang/diag"
)

// maxFixPasses terminates a cycle of fixes that undo each other. One pass reports a limited number of syntax
// errors, so a long file may need many passes.
const maxFixPasses = 100

// FixResult describes a file that Fix changed.
type FixResult struct {
	Path  string
	Fixes int
}

// Fix applies the safe fixes to files, repeating until none is left. It does not modify files that are only
// imported.
func Fix(files []compiler.File, options compiler.Options) ([]FixResult, error) {
	contents, counts := map[string][]byte{}, make([]int, len(files))
	for _, file := range files {
		// The check that follows reports a file that cannot be read.
		if data, err := compiler.ReadFile(file.Abs); err == nil {
			contents[file.Abs] = data
		}
	}
	for pass, hasChanges := 0, true; hasChanges && pass < maxFixPasses; pass++ {
		hasChanges = false
		options.Buffers = maps.Clone(contents)
		result := compiler.Link(compiler.CompileEach(files, options))
		fixes := map[*diag.Source][]*diag.Fix{}
		for _, d := range result.Diagnostics {
			if d.Fix != nil && d.Fix.Safe && d.Fix.Text != d.Fix.Span.Text() {
				fixes[d.Fix.Span.Source] = append(fixes[d.Fix.Span.Source], d.Fix)
			}
		}
		for i, u := range result.Units {
			if unitFixes := fixes[u.Syntax.Source]; len(unitFixes) > 0 {
				data, appliedCount := applyFixes(contents[files[i].Abs], unitFixes)
				contents[files[i].Abs] = data
				counts[i] = counts[i] + appliedCount
				hasChanges = true
			}
		}
	}
	var results []FixResult
	for i, file := range files {
		if counts[i] == 0 {
			continue
		}
		if err := writeFile(file.Path, contents[file.Abs]); err != nil {
			return results, err
		}
		results = append(results, FixResult{file.Path, counts[i]})
	}
	return results, nil
}

// applyFixes applies each fix that does not touch an earlier one, and preserves all other bytes of data.
func applyFixes(data []byte, fixes []*diag.Fix) (out []byte, appliedCount int) {
	slices.SortStableFunc(fixes, func(a, b *diag.Fix) int { return cmp.Compare(a.Span.Start, b.Span.Start) })
	// offset in the normalized source corresponds to dataOffset in data.
	offset, dataOffset := int32(0), len(data)-len(bytes.TrimPrefix(data, []byte(bom)))
	seek := func(targetOffset int32) int {
		for ; offset < targetOffset; offset++ {
			dataOffset++
			if data[dataOffset-1] == '\r' && dataOffset < len(data) && data[dataOffset] == '\n' {
				dataOffset++
			}
		}
		return dataOffset
	}
	copiedOffset, lineEnding := 0, detectLineEnding(data)
	for _, fix := range fixes {
		if appliedCount > 0 && fix.Span.Start <= offset {
			continue
		}
		out = append(out, data[copiedOffset:seek(fix.Span.Start)]...)
		out = append(out, strings.ReplaceAll(fix.Text, "\n", lineEnding)...)
		copiedOffset = seek(fix.Span.End)
		appliedCount = appliedCount + 1
	}
	return append(out, data[copiedOffset:]...), appliedCount
}
