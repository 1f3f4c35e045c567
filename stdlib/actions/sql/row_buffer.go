package sql

import (
	"bytes"
	"compress/flate"
	"io"

	"dagc/stdlib/value"
)

// rowChunkBytes is the amount of JSON that a rowBuffer compresses at a time.
const rowChunkBytes = 256 << 10

// rowBuffer stores rows as compressed lines of JSON until the whole result is known to be within the output limit.
// Decoded rows take up to 50 times the memory of their JSON, and the heap grows to a multiple of what is live.
type rowBuffer struct {
	// size is the total length of the rows as JSON, with one separator for each.
	size int
	// chunks contains the DEFLATE streams of the earlier rows, and pending the uncompressed later ones.
	chunks     [][]byte
	pending    bytes.Buffer
	compressor *flate.Writer
}

// appendRow adds a row, given as JSON without newlines.
func (b *rowBuffer) appendRow(encodedRow []byte) {
	b.size += len(encodedRow) + 1
	b.pending.Write(encodedRow)
	b.pending.WriteByte('\n')
	if b.pending.Len() < rowChunkBytes {
		return
	}
	// The level is valid and the destination is memory, so none of these calls can fail.
	if b.compressor == nil {
		b.compressor, _ = flate.NewWriter(nil, flate.BestSpeed)
	}
	var chunk bytes.Buffer
	b.compressor.Reset(&chunk)
	_, _ = b.pending.WriteTo(b.compressor)
	_ = b.compressor.Close()
	b.chunks = append(b.chunks, bytes.Clone(chunk.Bytes()))
}

// decodeRows returns the rows in the order in which they were appended.
func (b *rowBuffer) decodeRows() ([]value.Value, error) {
	var readers []io.Reader
	for _, chunk := range b.chunks {
		readers = append(readers, flate.NewReader(bytes.NewReader(chunk)))
	}
	lines, err := io.ReadAll(io.MultiReader(append(readers, &b.pending)...))
	if err != nil {
		return nil, err
	}
	rows := []value.Value{}
	for line := range bytes.Lines(lines) {
		row, err := value.FromJSON(line)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}
