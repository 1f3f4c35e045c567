package sql

import (
	"context"
	"slices"

	"dagc/stdlib/actions/sql/script"
)

// transactionError wraps the error of a statement that cannot run inside a transaction.
type transactionError struct{ error }

func (e transactionError) Unwrap() error { return e.error }

func beginsTransaction(s script.Statement) bool { return s.Control == script.Begin }
func endsTransaction(s script.Statement) bool   { return s.Control == script.End }

// isSingleDDL reports whether the script is one DDL or maintenance statement. Such a statement is atomic, and some
// cannot run in a transaction.
func (r *runner) isSingleDDL() bool {
	return len(r.statements) == 1 &&
		slices.Contains([]string{"vacuum", "create", "drop", "alter", "reindex", "cluster"}, r.statements[0].Verb)
}

// findBeginIndex returns the index of the first statement of the implicit transaction, or -1 if there is none.
// The transaction starts after the last leading setting that it would disable.
func (r *runner) findBeginIndex() int {
	if !r.mode.Dialect.HasTransactions() {
		return -1
	}
	if r.isSingleDDL() || r.try.Bool("autocommit") || slices.ContainsFunc(r.statements, beginsTransaction) ||
		len(r.statements) == 1 && r.statements[0].Verb == "pragma" {
		return -1
	}
	beginIndex := 0
	for i, statement := range r.statements {
		if statement.Setting == script.NoSetting {
			break
		}
		if statement.Setting == script.PreTransactionSetting {
			beginIndex = i + 1
		}
	}
	return beginIndex
}

func (r *runner) beginTransaction(ctx context.Context) error {
	begin := "BEGIN"
	hasWrite := slices.ContainsFunc(r.statements, func(s script.Statement) bool { return !s.ReadOnly })
	switch {
	case r.mode.Dialect == script.MySQL:
		// Unlike BEGIN, this starts the transaction at the first table access, so a leading SET TRANSACTION applies,
		// and it starts another after the implicit commit of a DDL statement.
		begin = "SET autocommit = 0"
	case r.mode.Dialect == script.SQLServer:
		begin = "SET XACT_ABORT ON; BEGIN TRANSACTION" // Without XACT_ABORT, a batch continues after an error.
	case r.mode.Dialect == script.SQLite && hasWrite:
		begin = "BEGIN IMMEDIATE" // Upgrading a read lock to a write lock fails instead of waiting.
	}
	r.needsCommit = true
	r.implicitTransaction = true
	return r.session.execute(ctx, begin, nil)
}

// trackTransaction records the effect of an executed statement on the transaction.
func (r *runner) trackTransaction(statement script.Statement) {
	switch {
	case beginsTransaction(statement):
		r.needsCommit = true
	case r.implicitTransaction && r.mode.Dialect == script.MySQL:
		// With autocommit disabled, another transaction follows a COMMIT or ROLLBACK.
	case endsTransaction(statement):
		r.needsCommit = false
		r.implicitTransaction = false
	}
}

// isIneffectiveInTransaction reports whether the statement at index is a setting that the open transaction would
// silently disable. A setting that no affected statement follows is harmless, as in a migration that ends by
// restoring `pragma foreign_keys`. SQLite's settings affect only writes.
func (r *runner) isIneffectiveInTransaction(index int) bool {
	if r.statements[index].Setting != script.PreTransactionSetting {
		return false
	}
	return slices.ContainsFunc(r.statements[index+1:], func(s script.Statement) bool {
		isSQLiteQuery := r.mode.Dialect == script.SQLite && s.ReadOnly
		return s.Setting == script.NoSetting && !endsTransaction(s) && !isSQLiteQuery
	})
}
