package store

import (
	"slices"

	"dagc/runtime/logs"
)

// minCompressedBytes is the size from which the text of a row is compressed.
const minCompressedBytes = 1 << 10

// logChunk is a row of log_chunks. Its text has at most logs.MaxBlockBytes.
type logChunk struct {
	textBytes int
	// body is a logs.Block if isCompressed is set, and otherwise the text.
	body         []byte
	isCompressed bool
}

// encodeLogChunks returns the rows for text, which they may alias.
func encodeLogChunks(text []byte) (chunks []logChunk) {
	for part := range slices.Chunk(text, logs.MaxBlockBytes) {
		chunk := logChunk{textBytes: len(part), body: part, isCompressed: len(part) >= minCompressedBytes}
		if chunk.isCompressed {
			chunk.body = logs.NewBlock(part)
		}
		chunks = append(chunks, chunk)
	}
	return chunks
}

// appendText appends the text of c to destination.
func (c *logChunk) appendText(destination []byte) ([]byte, error) {
	if c.isCompressed {
		return logs.Block(c.body).AppendText(destination)
	}
	return append(destination, c.body...), nil
}

// AppendLog appends text to the log key in the database.
func (tx *Tx) AppendLog(key logs.Key, text []byte) error {
	return tx.insertLogChunks(key, encodeLogChunks(text)...)
}

func (tx *Tx) insertLogChunks(key logs.Key, chunks ...logChunk) error {
	for _, chunk := range chunks {
		_, err := tx.exec(`INSERT INTO log_chunks (run, task, map_index, try, upto, body, is_compressed)
			VALUES (?, ?, ?, ?, (SELECT COALESCE(MAX(upto), 0)`+fromLogSQL+`) + ?, ?, ?)`,
			buildLogArgs(key, buildLogArgs(key, chunk.textBytes, chunk.body, chunk.isCompressed)...)...)
		if err != nil {
			return err
		}
	}
	return nil
}
