package script

import (
	"slices"
	"strings"
)

// Setting classifies a statement that configures the session by its interaction with a transaction.
type Setting int

const (
	// NoSetting is any other statement, including a setting that is scoped to the transaction or is rolled back with it.
	NoSetting Setting = iota
	// SessionSetting has the same effect inside and outside a transaction.
	SessionSetting
	// PreTransactionSetting is ignored or rejected inside a transaction, or applies only to later transactions.
	PreTransactionSetting
)

// classifySetting returns NoSetting for MySQL, whose transaction does not start before the first table access.
func classifySetting(ts tokens, dialect Dialect) Setting {
	switch {
	case dialect == SQLite && ts[0].matches("pragma"):
		return classifyPragma(ts)
	case dialect == SQLite && ts[0].matches("attach"):
		return SessionSetting
	case dialect == Postgres && ts[0].matches("set"):
		return classifyPostgresSet(ts)
	}
	return NoSetting
}

func classifyPragma(ts tokens) Setting {
	nameIndex := 1
	if ts.get(2).matches(".") {
		nameIndex = 3 // After a schema name.
	}
	hasArgument := len(ts) > nameIndex+1
	switch strings.ToLower(strings.Trim(ts.get(nameIndex).text, "\"'`[]")) {
	case "wal_checkpoint":
		return PreTransactionSetting
	case "foreign_keys", "journal_mode", "synchronous", "temp_store", "page_size", "auto_vacuum", "encoding":
		if hasArgument {
			return PreTransactionSetting
		}
	case "defer_foreign_keys", "user_version", "application_id", "schema_version":
		if hasArgument {
			return NoSetting
		}
	}
	return SessionSetting
}

func classifyPostgresSet(ts tokens) Setting {
	name := ts.get(1)
	if name.matches("session") {
		name = ts.get(2)
	}
	switch {
	case name.matches("characteristics"), strings.HasPrefix(name.word, "default_transaction_"):
		return PreTransactionSetting
	case name.matches("local", "constraints", "transaction"), strings.HasPrefix(name.word, "transaction_"):
		return NoSetting
	}
	return SessionSetting
}

func isReadOnly(tokens tokens) bool {
	return tokens[0].matches("select", "with", "values") &&
		!slices.ContainsFunc(tokens, func(t token) bool { return t.matches("insert", "update", "delete", "into") })
}

func classifyControl(ts tokens) Control {
	switch first, second := ts[0], ts.get(1); {
	case first.matches("begin") && !second.matches("not"), first.matches("start") && second.matches("transaction"):
		return Begin
	case first.matches("commit", "end", "rollback") && !second.matches("to") && !ts.get(2).matches("to", "chain"):
		return End
	}
	return 0
}

func readsClock(ts tokens) bool {
	return slices.ContainsFunc(ts, func(t token) bool {
		return t.matches("now", "sysdate", "current_timestamp", "localtime", "localtimestamp",
			"curdate", "current_date", "curtime", "current_time")
	})
}
