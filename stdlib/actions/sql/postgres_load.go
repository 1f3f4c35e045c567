package sql

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"dagc/stdlib/actions/sql/rowfile"
	"dagc/stdlib/actions/sql/script"
	"dagc/stdlib/value"
)

func (p *postgres) beginLoad(ctx context.Context, l *loader) ([]rowfile.Column, error) {
	if err := l.executeAll(ctx, "BEGIN"); err != nil {
		return nil, err
	}
	columns, err := l.queryColumns(ctx, `SELECT attname, CASE typcategory WHEN 'A' THEN 'array' WHEN 'S' THEN 'text'
			ELSE (SELECT typname FROM pg_catalog.pg_type WHERE oid = coalesce(nullif(t.typbasetype, 0), t.oid)
				AND typnamespace = 'pg_catalog'::regnamespace) END
		FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON t.oid = atttypid
		WHERE attrelid = to_regclass(`+script.FormatString(l.table, l.mode)+`) AND attnum > 0 AND NOT attisdropped
		ORDER BY attnum`)
	if err != nil || len(columns) == 0 || l.try.String("mode") == modeAppend {
		return columns, err
	}
	// Without the lock, two concurrent loads would both insert their rows. It does not block readers.
	return columns, l.executeAll(ctx, "LOCK TABLE "+l.table+" IN SHARE ROW EXCLUSIVE MODE")
}

func (p *postgres) writeRows(ctx context.Context, l *loader) error {
	if l.keys == nil {
		return p.copyRows(ctx, l, l.table)
	}
	if err := p.createStagingTable(ctx, l); err != nil {
		return err
	}
	if err := p.copyRows(ctx, l, stagingTable); err != nil {
		return err
	}
	return l.executeAll(ctx, append([]string{"ANALYZE " + stagingTable}, l.buildMergeStatements()...)...)
}

// createStagingTable copies the file's columns of the table with their constraints, so that COPY reports the line
// that violates one.
func (p *postgres) createStagingTable(ctx context.Context, l *loader) error {
	create := fmt.Sprintf("CREATE TEMPORARY TABLE %s (LIKE %s INCLUDING CONSTRAINTS, %s bigserial) ON COMMIT DROP",
		stagingTable, l.table, positionColumn)
	if err := l.executeAll(ctx, create); err != nil {
		return err
	}
	rows, err := l.queryRows(ctx, fmt.Sprintf(`SELECT attname, quote_ident(attname) FROM pg_catalog.pg_attribute
		WHERE attrelid = '%s'::regclass AND attnum > 0 AND attname <> '%s'`, stagingTable, positionColumn))
	if err != nil {
		return err
	}
	for _, row := range rows {
		cells := row.([]value.Value)
		if slices.ContainsFunc(l.reader.Columns, func(column rowfile.Column) bool { return column.Name == cells[0] }) {
			continue
		}
		if err := l.executeAll(ctx, fmt.Sprintf("ALTER TABLE %s DROP COLUMN %s", stagingTable, cells[1])); err != nil {
			return err
		}
	}
	return nil
}

func (p *postgres) copyRows(ctx context.Context, l *loader, table string) error {
	source := &copySource{reader: l.reader}
	_, err := p.conn.CopyFrom(ctx, source, fmt.Sprintf("COPY %s (%s) FROM STDIN", table, strings.Join(l.columns, ", ")))
	serverErr, isServerErr := errors.AsType[*pgconn.PgError](err)
	if !isServerErr {
		return err
	}
	// The server reports the row's number in the COPY data, or echoes the error of source.
	const queryCanceled = "57014"
	if serverErr.Code == queryCanceled && source.err != nil && !errors.Is(source.err, io.EOF) {
		return source.err
	}
	match := regexp.MustCompile(`(?m)^COPY .*?, \pL+ (\d+)(?:, \pL+ (.*?):)?`).FindStringSubmatch(serverErr.Where)
	if match == nil {
		return convertPostgresError(err)
	}
	rowNumber, _ := strconv.Atoi(match[1])
	position := fmt.Sprint("line ", source.findLine(rowNumber))
	if column := match[2] + serverErr.ColumnName; column != "" {
		position += fmt.Sprintf(", column %q", column)
	}
	return fmt.Errorf("%s: %w", position, convertPostgresError(err))
}

// copySource encodes the rows of reader in the text format of COPY.
type copySource struct {
	reader *rowfile.Reader
	// pending is the unread part of buffer, and err the error that follows it.
	buffer, pending []byte
	err             error
	// lineGaps has two varints for each row that is not on the line after its predecessor: the number of rows since
	// the previous entry, and the number of lines skipped.
	lineGaps                  []byte
	lastLine, lastGapRowCount int
}

// copyEscapes maps each byte that is special in the text format to the character that follows its backslash.
var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func (s *copySource) Read(destination []byte) (int, error) {
	if len(s.pending) == 0 {
		s.buffer = s.buffer[:0]
		for s.err == nil && len(s.buffer) < len(destination)/2+1 {
			s.err = s.appendRow()
		}
		if len(s.buffer) == 0 {
			return 0, s.err
		}
		s.pending = s.buffer
	}
	size := copy(destination, s.pending)
	s.pending = s.pending[size:]
	return size, nil
}

func (s *copySource) appendRow() error {
	row, err := s.reader.ReadRow()
	if err != nil {
		return err
	}
	if skippedCount := s.reader.Line - s.lastLine - 1; skippedCount > 0 {
		s.lineGaps = binary.AppendUvarint(s.lineGaps, uint64(s.reader.RowCount-s.lastGapRowCount))
		s.lineGaps = binary.AppendUvarint(s.lineGaps, uint64(skippedCount))
		s.lastGapRowCount = s.reader.RowCount
	}
	s.lastLine = s.reader.Line
	buffer := s.buffer
	for _, text := range row {
		if text == nil {
			buffer = append(buffer, `\N`...)
		}
		start := 0
		for i, c := range text {
			if escape := copyEscapes[c]; escape != 0 {
				buffer = append(append(buffer, text[start:i]...), '\\', escape)
				start = i + 1
			}
		}
		buffer = append(append(buffer, text[start:]...), '\t')
	}
	buffer[len(buffer)-1] = '\n'
	s.buffer = buffer
	return nil
}

// findLine returns the line of the file on which the row with the one-based rowNumber starts.
func (s *copySource) findLine(rowNumber int) int {
	line := rowNumber
	for gaps, gapRowNumber := s.lineGaps, 0; len(gaps) > 0; {
		rowDistance, firstSize := binary.Uvarint(gaps)
		skippedCount, secondSize := binary.Uvarint(gaps[firstSize:])
		gaps = gaps[firstSize+secondSize:]
		gapRowNumber += int(rowDistance)
		if gapRowNumber > rowNumber {
			break
		}
		line += int(skippedCount)
	}
	return line
}
