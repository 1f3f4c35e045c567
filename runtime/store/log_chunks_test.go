package store

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"dagc/runtime/logs"
	"dagc/spec/testutil/testenv"
)

func TestLogs_ReadCompressedAndUncompressedChunks(t *testing.T) {
	s, key := newStore(t), logs.Key{Run: "r", Task: "t"}
	var expected []byte
	for line := 0; len(expected) < 3*logs.MaxBlockBytes; line++ {
		expected = fmt.Appendf(expected, "loaded the batch %d of the nightly export\n", line)
	}
	// The first row is as an earlier release wrote it.
	const oldRowEnd, blockEnd, shortTextEnd = 64 << 10, 100_000, 100_005
	mustWrite(t, s, func(tx *Tx) error {
		_, err := tx.exec(`INSERT INTO log_chunks (run, task, map_index, try, upto, body) VALUES (?, ?, ?, ?, ?, ?)`,
			buildLogArgs(key, oldRowEnd, expected[:oldRowEnd])...)
		return err
	})
	logStore := s.Logs()
	assertEqual(t, logStore.(logs.BlockSink).AppendBlock(key, logs.NewBlock(expected[oldRowEnd:blockEnd])), nil)
	assertEqual(t, logs.AppendText(logStore, key, expected[blockEnd:shortTextEnd]), nil)
	assertEqual(t, logs.AppendText(logStore, key, expected[shortTextEnd:]), nil)

	for _, offset := range []int{0, oldRowEnd - 1, oldRowEnd, blockEnd + 1, shortTextEnd + logs.MaxBlockBytes, len(expected) - 1} {
		var actual bytes.Buffer
		testenv.Must(logs.Copy(&actual, logStore, key, int64(offset)))
		if !bytes.Equal(actual.Bytes(), expected[offset:]) {
			t.Errorf("the %d bytes from offset %d differ from the expected %d", actual.Len(), offset, len(expected)-offset)
		}
	}
	storedBytes := *testenv.Must(s.queryOne(t.Context(), singleColumn[int], `SELECT SUM(LENGTH(body)) FROM log_chunks`))
	if storedBytes > len(expected)/2 {
		t.Errorf("%d bytes of text are stored in %d bytes", len(expected), storedBytes)
	}

	mustWrite(t, s, func(tx *Tx) error {
		_, err := tx.exec(`UPDATE log_chunks SET body = ? WHERE upto = ?`, []byte("\x10corrupt"), blockEnd)
		return err
	})
	if _, err := io.ReadAll(testenv.Must(logStore.Open(key))); err == nil || !strings.Contains(err.Error(), "offset 100000") {
		t.Errorf("reading a corrupt chunk returned %v", err)
	}
}
