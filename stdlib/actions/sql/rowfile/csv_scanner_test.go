package rowfile

import (
	"bufio"
	"strings"
	"testing"
	"testing/iotest"
)

func TestRecordScanner_ScansLongRecordInLinearTime(t *testing.T) {
	const recordBytes = 4 * bufferBytes
	scanner := newRecordScanner(iotest.OneByteReader(strings.NewReader(strings.Repeat("x", recordBytes))))
	scannedBytes := 0
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if scannedBytes += len(data); scannedBytes > 4*recordBytes {
			t.Fatalf("%d bytes were scanned for a record of %d", scannedBytes, recordBytes)
		}
		return bufio.ScanLines(data, atEOF)
	})
	if !scanner.Scan() || len(scanner.Bytes()) != recordBytes {
		t.Errorf("actual %d bytes (%v), expected %d", len(scanner.Bytes()), scanner.Err(), recordBytes)
	}
}
