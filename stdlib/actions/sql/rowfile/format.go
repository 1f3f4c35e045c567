// Package rowfile streams rows to and from CSV and JSON Lines files, optionally compressed with gzip.
//
// A Reader matches a file's fields to a table's columns, and returns each value as text that the database parses
// unambiguously. What a Writer writes, a Reader returns unchanged, including NULL and empty text.
package rowfile

import (
	"bytes"
	"fmt"
	"path"
	"strings"
)

// Format is the encoding of a file.
type Format struct {
	IsJSON, IsGzip bool
	// delimiter separates the fields of a CSV file that is written. A Reader detects it from the header.
	delimiter byte
}

// ParseFormat returns the format that the extension of filePath denotes.
func ParseFormat(filePath string) (Format, error) {
	name, isGzip := strings.CutSuffix(strings.ToLower(filePath), ".gz")
	switch path.Ext(name) {
	case ".csv":
		return Format{IsGzip: isGzip, delimiter: ','}, nil
	case ".tsv":
		return Format{IsGzip: isGzip, delimiter: '\t'}, nil
	case ".jsonl", ".ndjson":
		return Format{IsGzip: isGzip, IsJSON: true}, nil
	}
	return Format{}, fmt.Errorf("%q must end in .csv, .tsv, .jsonl or .ndjson, optionally followed by .gz", filePath)
}

// nullRowField is every field of a CSV row that contains only NULLs, which would otherwise be a blank row.
const nullRowField = `\N`

// isFormula reports whether text, after any leading apostrophes, is a spreadsheet formula. Text that starts with
// +, - or @ counts only if it can call a function or reference a document, which excludes phone numbers and handles.
func isFormula(text []byte) bool {
	for i, c := range text {
		switch c {
		case '\'', '\t', '\r':
		case '=':
			return i+1 < len(text)
		case '+', '-', '@':
			return bytes.ContainsAny(text, "(|!") && bytes.ContainsFunc(text, func(r rune) bool { return r >= 'A' })
		default:
			return false
		}
	}
	return false
}
