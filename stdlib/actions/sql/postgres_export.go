package sql

import (
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"dagc/stdlib/actions/sql/rowfile"
)

// exportRows writes the rows of reader to the export of out. It decodes only the values whose text must change.
func (p *postgres) exportRows(reader *pgconn.ResultReader, out *result) error {
	fields := reader.FieldDescriptions()
	row := make([]rowfile.Cell, len(fields))
	for reader.NextRow() {
		for i, text := range reader.Values() {
			var err error
			if row[i], err = p.encodeText(fields[i].DataTypeOID, text, out.export.format); err != nil {
				return fmt.Errorf("row %d, column %q: %w", out.rowCount+1, fields[i].Name, err)
			}
		}
		if err := out.exportEncodedRow(row); err != nil {
			return err
		}
	}
	return nil
}

// textExportOIDs are the types that JSON Lines stores as the server's text, which is their only reversible form.
var textExportOIDs = []uint32{
	pgtype.TextOID, pgtype.ByteaOID, pgtype.ByteaArrayOID, pgtype.JSONArrayOID, pgtype.JSONBArrayOID,
}

var trueText, falseText = []byte("true"), []byte("false")

// encodeText converts text, which is a value of the type oid in the text format, or nil for NULL.
func (p *postgres) encodeText(oid uint32, text []byte, format rowfile.Format) (rowfile.Cell, error) {
	switch {
	case text == nil:
		return rowfile.Cell{}, nil
	case oid == pgtype.BoolOID && text[0] == 't':
		return rowfile.Cell{Text: trueText, IsJSON: true}, nil
	case oid == pgtype.BoolOID:
		return rowfile.Cell{Text: falseText, IsJSON: true}, nil
	case !format.IsJSON, slices.Contains(textExportOIDs, oid):
		return rowfile.Cell{Text: text}, nil
	case p.catalogTypes[oid].baseOID != 0:
		return p.encodeText(p.catalogTypes[oid].baseOID, text, format)
	case oid == pgtype.Float4OID, oid == pgtype.Float8OID:
		return encodeNumber(text), nil
	}
	cell, err := p.decodeCell(oid, text)
	if err != nil {
		return rowfile.Cell{}, err
	}
	return encodeCell(cell)
}
