package rowfile_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"dagc/spec/testutil/testenv"
	"dagc/stdlib/actions/sql/rowfile"
)

var textColumns = []rowfile.Column{{Name: "a", Kind: rowfile.Text}, {Name: "b", Kind: rowfile.Text}}

// readRows returns the rows of data up to the first error.
func readRows(data []byte, options rowfile.Options) (rows [][][]byte, _ error) {
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
	reader, err := rowfile.NewReader(open, options)
	for err == nil {
		var row [][]byte
		if row, err = reader.ReadRow(); err == nil {
			rows = append(rows, nil)
			for _, field := range row {
				rows[len(rows)-1] = append(rows[len(rows)-1], bytes.Clone(field))
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return rows, nil
	}
	return rows, err
}

// FuzzWriter_RoundTrips checks that a Reader returns what a Writer wrote, and that encoding/csv reads the same. The
// bits of nullMask select the NULL fields.
func FuzzWriter_RoundTrips(f *testing.F) {
	f.Add("a", "1,5", "say \"x\"\r\n", uint8(0))
	f.Add("a", `\N`, "", uint8(2))
	f.Add("a", "'=1+1", "-cmd|x", uint8(0))
	f.Add("a", "\u00a0", "\f", uint8(2))
	f.Add("sep=x", "", "", uint8(3))
	f.Add("\ufeffa", "", "", uint8(0))
	f.Add("=a", "", "", uint8(1))
	f.Fuzz(func(t *testing.T, name, first, second string, nullMask uint8) {
		text := strings.Join([]string{name, first, second}, ",")
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") || strings.TrimSpace(name) == "" || name == "b" {
			t.Skip()
		}
		table := []rowfile.Column{{Name: name, Kind: rowfile.Text}, textColumns[1]}
		expected := [][]byte{[]byte(first), []byte(second)}
		for i := range expected {
			if nullMask>>i&1 == 1 {
				expected[i] = nil
			}
		}
		for _, fileName := range []string{"x.csv", "x.tsv", "x.jsonl"} {
			format := testenv.Must(rowfile.ParseFormat(fileName))
			var file bytes.Buffer
			writer := rowfile.NewWriter(&file, format, true)
			testenv.Must(0, writer.WriteHeader([]string{name, "b"}))
			testenv.Must(0, writer.WriteRow([]rowfile.Cell{{Text: expected[0]}, {Text: expected[1]}}))
			testenv.Must(0, writer.Close())
			options := rowfile.Options{Format: format, Table: table, UnescapeFormulas: true}
			actual, err := readRows(file.Bytes(), options)
			if err != nil || !reflect.DeepEqual(actual, [][][]byte{expected}) {
				t.Fatalf("%s with %q: actual %q (%v), expected %q", fileName, file.Bytes(), actual, err, expected)
			}
			if fileName == "x.csv" {
				if records, err := csv.NewReader(&file).ReadAll(); err != nil || len(records) != 2 {
					t.Fatalf("encoding/csv reads %q (%v), expected a header and one row", records, err)
				}
			}
		}
	})
}

// FuzzReader_AgreesWithEncodingCSV also checks that the result is the same if the reader's first buffer ends at the
// offset boundary of body.
func FuzzReader_AgreesWithEncodingCSV(f *testing.F) {
	f.Add("1,2\n\n\"x\"\"\n\",\n , \n3,4", uint8(9))
	f.Add("1,\"2\"x\r\n\\N,\\N\r\"", uint8(7))
	f.Fuzz(func(t *testing.T, body string, boundary uint8) {
		const bufferBytes = 256 << 10
		data := []byte("a,b\n" + body)
		options := rowfile.Options{Table: textColumns}
		actual, err := readRows(data, options)
		blankRow := strings.Repeat(" ", bufferBytes-len("a,b\n\n")-int(boundary)) + "\n"
		shifted, shiftedErr := readRows([]byte("a,b\n"+blankRow+body), options)
		if !reflect.DeepEqual(actual, shifted) || (err == nil) != (shiftedErr == nil) {
			t.Fatalf("actual %q (%v), but %q (%v) across the end of the buffer", actual, err, shifted, shiftedErr)
		}
		records, csvErr := csv.NewReader(bytes.NewReader(data)).ReadAll()
		// encoding/csv has no NULL, and changes or rejects a CR.
		if csvErr != nil || !utf8.Valid(data) || strings.ContainsAny(body, "\r\x00\\") {
			return
		}
		var texts [][]string
		for _, row := range actual {
			texts = append(texts, []string{string(row[0]), string(row[1])})
		}
		isBlank := func(record []string) bool { return strings.TrimSpace(record[0]+record[1]) == "" }
		expected := slices.DeleteFunc(records[1:], isBlank)
		if err != nil || !slices.EqualFunc(slices.DeleteFunc(texts, isBlank), expected, slices.Equal) {
			t.Fatalf("actual %q (%v), expected %q", actual, err, expected)
		}
	})
}

// FuzzReader_PreservesNumbers checks that an accepted number is decimal, and has the value of its field.
func FuzzReader_PreservesNumbers(f *testing.F) {
	for _, seed := range []string{"-12", "1,50", "3.0", "1e3", "1.234", "1,2,3", "0x1p4", "0x_1p0", "NaN"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, field string) {
		if len(field) > 8 || strings.Contains(field, `"`) { // A longer exponent is too large for big.Rat.
			t.Skip()
		}
		for _, kind := range []rowfile.Kind{rowfile.Integer, rowfile.Number} {
			options := rowfile.Options{Table: []rowfile.Column{{Name: "a", Kind: kind}, textColumns[1]}}
			rows, _ := readRows([]byte("a;b\n\""+field+"\";x"), options)
			if len(rows) == 0 || rows[0][0] == nil {
				continue
			}
			number := strings.ToLower(string(rows[0][0]))
			if kind == rowfile.Number && slices.Contains([]string{"nan", "inf", "infinity"}, strings.TrimLeft(number, "+-")) {
				continue
			}
			actual, _ := new(big.Rat).SetString(number)
			expected, _ := new(big.Rat).SetString(strings.Replace(strings.TrimSpace(field), ",", ".", 1))
			if strings.Trim(number, "0123456789+-.e") != "" || actual != nil && (expected == nil || actual.Cmp(expected) != 0) {
				t.Fatalf("%q becomes %q", field, rows[0][0])
			}
		}
	})
}

// FuzzReader_AgreesWithJSON checks each accepted line against encoding/json.
func FuzzReader_AgreesWithJSON(f *testing.F) {
	f.Add(`{"a": "x\u00e9\n", "b": [1, {"c": null}]}`)
	f.Add(`{"a": null, "b": ""} {}`)
	f.Fuzz(func(t *testing.T, line string) {
		options := rowfile.Options{Format: rowfile.Format{IsJSON: true}, Table: textColumns, IgnoreUnknownColumns: true}
		rows, err := readRows([]byte("{\"a\": null}\n"+line), options)
		if err != nil || len(rows) != 2 {
			return
		}
		var members map[string]json.RawMessage
		if err := json.Unmarshal([]byte(strings.TrimSpace(line)), &members); err != nil {
			t.Fatalf("the invalid line is accepted: %v", err)
		}
		expected := string(members["a"])
		if expected == "" || expected == "null" {
			return
		} else if expected[0] == '"' {
			testenv.Must(0, json.Unmarshal(members["a"], &expected))
		}
		if actual := rows[1][0]; actual == nil || string(actual) != expected {
			t.Fatalf("actual %q, expected %q", actual, expected)
		}
	})
}
