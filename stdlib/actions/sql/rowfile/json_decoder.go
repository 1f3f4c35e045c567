package rowfile

import (
	"bufio"
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"strings"
)

type jsonDecoder struct {
	scanner *bufio.Scanner
	line    int
	// lineText and tokens are reused between lines.
	lineText bytes.Buffer
	tokens   jsontext.Decoder
	// columnIndexes maps a key to the index of its column, or to -1.
	columnIndexes map[string]int
	columns       []Column
}

func (r *Reader) newJSONDecoder(open func() (io.ReadCloser, error)) (decoder, error) {
	in, err := r.openText(open)
	if err != nil {
		return nil, err
	}
	d := &jsonDecoder{scanner: newRecordScanner(in), columnIndexes: map[string]int{}}
	objectCount := -1
	for ; err == nil; objectCount++ {
		err = d.scanObject(func(key string, _ []byte) (err error) {
			if _, isKnown := d.columnIndexes[key]; !isKnown {
				d.columnIndexes[key], err = r.addColumn(key)
			}
			return err
		})
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	if objectCount == 0 {
		r.Columns = r.options.Table
	} else if len(r.Columns) == 0 {
		return nil, fmt.Errorf("no key names a column of the table (%s)", r.listTableColumns())
	}
	if in, err = r.openText(open); err != nil {
		return nil, err
	}
	return &jsonDecoder{scanner: newRecordScanner(in), columnIndexes: d.columnIndexes, columns: r.Columns}, nil
}

// scanObject calls visit for each member of the object on the next line that is not blank. It returns io.EOF after
// the last line.
func (d *jsonDecoder) scanObject(visit func(key string, encoded []byte) error) error {
	for d.scanner.Scan() {
		d.line++
		if text := bytes.TrimSpace(d.scanner.Bytes()); len(text) > 0 {
			if err := d.visitMembers(text, visit); err != nil {
				// The cause is not wrapped, since it may be io.EOF.
				return fmt.Errorf("line %d: %s", d.line, strings.TrimPrefix(err.Error(), "jsontext: "))
			}
			return nil
		}
	}
	return getScanError(d.scanner, d.line+1)
}

func (d *jsonDecoder) visitMembers(text []byte, visit func(key string, encoded []byte) error) error {
	errNotObject := errors.New("expected one whole JSON object on each line")
	d.lineText.Reset()
	d.lineText.Write(text)
	d.tokens.Reset(&d.lineText)
	if token, err := d.tokens.ReadToken(); err != nil || token.Kind() != '{' || text[len(text)-1] != '}' {
		return errNotObject
	}
	for {
		token, err := d.tokens.ReadToken()
		if err != nil {
			return err
		}
		if token.Kind() == '}' {
			break
		}
		key := token.String()
		encoded, err := d.tokens.ReadValue()
		if err != nil {
			return err
		}
		// The decoder's own copy is valid only until its next call.
		end := int(d.tokens.InputOffset())
		if err := visit(key, text[end-len(encoded):end]); err != nil {
			return err
		}
	}
	if int(d.tokens.InputOffset()) < len(text) {
		return errNotObject
	}
	return nil
}

func (d *jsonDecoder) decodeRow(row [][]byte) (int, error) {
	clear(row)
	err := d.scanObject(func(key string, encoded []byte) (err error) {
		index, isKnown := d.columnIndexes[key]
		switch {
		case !isKnown:
			return errors.New("the file changed while it was read")
		case index < 0, encoded[0] == 'n':
		case row[index] != nil:
			return fmt.Errorf("two keys name the column %q", d.columns[index].Name)
		case encoded[0] == '"' && d.columns[index].Kind != JSON:
			row[index], err = jsontext.AppendUnquote([]byte{}, encoded)
		case encoded[0] == '[' && d.columns[index].Kind == PostgresArray:
			row[index], err = appendArrayLiteral(nil, encoded)
		default:
			row[index] = encoded
		}
		return err
	})
	return d.line, err
}
