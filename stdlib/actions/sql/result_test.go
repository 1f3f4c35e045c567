package sql

import (
	"errors"
	"runtime"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dagc/spec/ir"
	"dagc/stdlib/action/actiontest"
)

func TestBuildOutput_KeepsRowsAcrossChunks(t *testing.T) {
	try := actiontest.NewTry(t, nil)
	try.Output = ir.ListOf(ir.StringType)
	out := newResult(try)
	err := out.setColumns([]string{"text"})
	var expected list
	for _, text := range generateSpecialStrings(rowChunkBytes / 4) {
		expected = append(expected, text)
		err = errors.Join(err, out.addRow(list{text}))
	}
	err = errors.Join(err, out.buildOutput())
	if err != nil || len(out.rows.chunks) < 2 || !cmp.Equal(out.output, expected) {
		t.Errorf("the rows of %d chunks differ from the input (%v)", len(out.rows.chunks), err)
	}
}

// The test is not parallel, so the heap contains no other test's data.
func TestAddRow_BoundsMemoryUntilOutputLimit(t *testing.T) {
	try := actiontest.NewTry(t, nil)
	try.Output = ir.AnyType
	out := newResult(try)
	err := out.setColumns([]string{"number"})
	for err == nil {
		err = out.addRow(list{out.rowCount})
	}
	actiontest.AssertError(t, err, "limit of 16 MiB")
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	if stats.HeapAlloc > ir.MaxOutputBytes {
		t.Errorf("%d rows retain %d MiB", out.rowCount, stats.HeapAlloc>>20)
	}
	runtime.KeepAlive(out)
}
