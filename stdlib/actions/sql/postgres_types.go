package sql

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"dagc/stdlib/value"
)

// catalogType describes a type that pgtype does not know. The zero value is a type that is read as text.
type catalogType struct {
	// baseOID is set for a domain, and elementOID for an array.
	baseOID, elementOID uint32
}

// loadColumnTypes loads the types of the columns of statement, since the catalog cannot be queried while rows are read.
func (p *postgres) loadColumnTypes(ctx context.Context, statement string) error {
	description, err := p.conn.Prepare(ctx, "", statement, nil)
	if err != nil {
		return err
	}
	for _, field := range description.Fields {
		if err := p.loadType(ctx, field.DataTypeOID); err != nil {
			return err
		}
	}
	return nil
}

// loadType adds the type oid and the types that it is built from to catalogTypes.
func (p *postgres) loadType(ctx context.Context, oid uint32) error {
	_, isBuiltIn := p.types.TypeForOID(oid)
	_, isLoaded := p.catalogTypes[oid]
	if oid == 0 || isBuiltIn || isLoaded {
		return nil
	}
	query := fmt.Sprintf("SELECT typbasetype, typelem, typinput, typdelim FROM pg_catalog.pg_type WHERE oid = %d", oid)
	reply := p.conn.ExecParams(ctx, query, nil, nil, nil, nil).Read()
	if len(reply.Rows) == 0 {
		return reply.Err
	}
	var loaded catalogType
	row := reply.Rows[0]
	err := p.types.Scan(pgtype.OIDOID, pgtype.TextFormatCode, row[0], &loaded.baseOID)
	if err == nil && string(row[2]) == "array_in" && string(row[3]) == "," {
		err = p.types.Scan(pgtype.OIDOID, pgtype.TextFormatCode, row[1], &loaded.elementOID)
	}
	if err != nil {
		return err
	}
	p.catalogTypes[oid] = loaded
	return errors.Join(p.loadType(ctx, loaded.baseOID), p.loadType(ctx, loaded.elementOID))
}

// decodeCell decodes text, which is a value of the type oid in the text format, or nil for NULL.
func (p *postgres) decodeCell(oid uint32, text []byte) (value.Value, error) {
	if text == nil {
		return nil, nil
	}
	switch oid {
	case pgtype.BoolOID:
		return text[0] == 't', nil
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID:
		return strconv.Atoi(string(text))
	case pgtype.Float4OID, pgtype.Float8OID:
		return strconv.ParseFloat(string(text), 64)
	case pgtype.NumericOID:
		return decimal(text), nil
	case pgtype.JSONOID, pgtype.JSONBOID:
		return jsonText(text), nil
	case pgtype.ByteaOID:
		return decodeBytea(string(text))
	}
	if builtIn, ok := p.types.TypeForOID(oid); ok {
		if array, ok := builtIn.Codec.(*pgtype.ArrayCodec); ok {
			return p.decodeArray(array.ElementType.OID, text)
		}
	}
	switch loaded := p.catalogTypes[oid]; {
	case loaded.baseOID != 0:
		return p.decodeCell(loaded.baseOID, text)
	case loaded.elementOID != 0:
		return p.decodeArray(loaded.elementOID, text)
	}
	return string(text), nil
}

func (p *postgres) decodeArray(elementOID uint32, text []byte) (value.Value, error) {
	var array pgtype.Array[[]byte]
	if err := p.types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, text, &array); err != nil {
		return nil, err
	}
	if len(array.Dims) > 1 {
		return nil, errors.New("a multidimensional array cannot be read; select it with to_json()")
	}
	cells := make([]value.Value, len(array.Elements))
	for i, element := range array.Elements {
		var err error
		if cells[i], err = p.decodeCell(elementOID, element); err != nil {
			return nil, err
		}
	}
	return cells, nil
}

// decodeBytea returns the bytes that text represents, in either format of the bytea_output setting.
func decodeBytea(text string) (string, error) {
	if digits, isHex := strings.CutPrefix(text, `\x`); isHex {
		data, err := hex.DecodeString(digits)
		return string(data), err
	}
	// The escape format has only \\ and \ooo, which mean the same in a Go string literal.
	return strconv.Unquote(`"` + strings.ReplaceAll(text, `"`, `\"`) + `"`)
}
