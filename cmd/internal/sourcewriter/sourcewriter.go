// Package sourcewriter writes a user's source files: formatted, fixed or imported.
//
// The compiler reads a file without its byte-order mark and with LF line endings. Both are restored when the
// file is written.
package sourcewriter

import (
	"bytes"
	"io"

	"dagc/cmd/internal/atomicfile"
)

const bom = "\ufeff"

// detectLineEnding returns the line ending of the first line of data.
func detectLineEnding(data []byte) string {
	if first, _, _ := bytes.Cut(data, []byte("\n")); bytes.HasSuffix(first, []byte("\r")) {
		return "\r\n"
	}
	return "\n"
}

// writeFile replaces the contents of path atomically.
func writeFile(path string, data []byte) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}
