package script

import (
	"slices"
	"strings"
)

// Dialect is a family of servers.
type Dialect int

// The dialects. Those from DuckDB on are reached through a Python driver.
const (
	Postgres Dialect = iota
	SQLite
	MySQL
	DuckDB
	Snowflake
	BigQuery
	Databricks
	Trino
	ClickHouse
	SQLServer
)

// DefaultMode returns the mode of a server of dialect d with its default configuration.
func DefaultMode(d Dialect) Mode {
	return Mode{
		Dialect:             d,
		BackslashEscapes:    d.isAnyOf(MySQL, Snowflake, BigQuery, Databricks, ClickHouse),
		DoubleQuotedStrings: d.isAnyOf(MySQL, BigQuery, Databricks),
	}
}

// HasTransactions reports whether a transaction can span the statements of a script.
func (d Dialect) HasTransactions() bool { return !d.isAnyOf(BigQuery, Databricks, Trino, ClickHouse) }

func (d Dialect) isAnyOf(dialects ...Dialect) bool { return slices.Contains(dialects, d) }

func (d Dialect) usesDriver() bool { return d >= DuckDB }

// hasPostgresLexer reports whether d has the strings and comments of PostgreSQL.
func (d Dialect) hasPostgresLexer() bool { return d.isAnyOf(Postgres, DuckDB) }

// sendsWholeScript reports whether a script is sent as one statement, because that is the scope of its variables.
func (d Dialect) sendsWholeScript() bool { return d.isAnyOf(BigQuery, SQLServer) }

// getIdentifierQuotes returns the characters that open and close a quoted identifier.
func (d Dialect) getIdentifierQuotes() (opening, closing string) {
	switch d {
	case Postgres, DuckDB, Snowflake, Trino:
		return `"`, `"`
	case SQLServer:
		return "[", "]"
	}
	// SQLite parses a "name" that matches no column as a string, but never a `name`.
	return "`", "`"
}

// canQuoteIdentifier reports whether doubling the closing quote is enough to escape name. The driver of SQL Server
// would also replace text that resembles its parameter marker.
func (d Dialect) canQuoteIdentifier(name string) bool {
	switch d {
	case BigQuery, ClickHouse:
		return !strings.ContainsAny(name, "`\\")
	case SQLServer:
		return !strings.Contains(name, "%")
	}
	return true
}
