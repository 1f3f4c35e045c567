package sql

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"dagc/stdlib/actions/sql/script"
	"dagc/stdlib/conn"
)

// setCharset applies the `charset` and `collation` extras. The default collation is the database's, because a user
// variable has the connection's collation and cannot be compared with a column that has another.
func (m *mysql) setCharset(ctx context.Context, extra conn.Extra, databaseCollation string) error {
	charset := strings.ToLower(extra.Text("charset"))
	collation := strings.ToLower(extra.Text("collation"))
	// Scripts and results are UTF-8, which the server converts to and from each column's character set.
	if !strings.HasPrefix(charset, "utf8") {
		charset = ""
	}
	if !strings.HasPrefix(collation, "utf8") {
		collation = ""
	}
	if charset == "" || charset == "utf8" {
		// To the server `utf8` means utf8mb3, which replaces the characters outside the BMP with question marks.
		collationCharset, _, _ := strings.Cut(collation, "_")
		charset = cmp.Or(collationCharset, "utf8mb4")
	}
	if collation == "" && strings.HasPrefix(databaseCollation, charset+"_") {
		collation = databaseCollation
	}
	if !regexp.MustCompile(`^utf8(mb[34])? \w*$`).MatchString(charset + " " + collation) {
		return fmt.Errorf("charset %q and collation %q are not both valid names",
			extra.Text("charset"), extra.Text("collation"))
	}
	statement := "SET NAMES " + charset
	if collation != "" {
		statement += " COLLATE " + collation
	}
	_, err := m.conn.ExecContext(ctx, statement)
	return err
}

func (m *mysql) readMode(ctx context.Context) (script.Mode, error) {
	const query = "SELECT @@sql_mode, @@character_set_client, @@character_set_connection, @@time_zone"
	var flags, clientCharset, connectionCharset, zoneName string
	if err := m.conn.QueryRowContext(ctx, query).Scan(&flags, &clientCharset, &connectionCharset, &zoneName); err != nil {
		return script.Mode{}, err
	}
	if !strings.HasPrefix(clientCharset, "utf8") || !strings.HasPrefix(connectionCharset, "utf8") {
		return script.Mode{}, errEncoding
	}
	if zoneName != m.zoneName && m.usesTimes() {
		if err := m.resolveLocation(ctx, zoneName); err != nil {
			return script.Mode{}, fmt.Errorf("cannot resolve the session's time_zone %q: %w", zoneName, err)
		}
	}
	location := m.location
	if m.emulatesDagZone {
		location = m.try.Location
	}
	return script.Mode{
		Dialect:             script.MySQL,
		BackslashEscapes:    !strings.Contains(flags, "NO_BACKSLASH_ESCAPES"),
		DoubleQuotedStrings: !strings.Contains(flags, "ANSI_QUOTES"),
		Location:            location,
	}, nil
}
