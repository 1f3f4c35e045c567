package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"dagc/stdlib/action"
	"dagc/stdlib/actions/sql/script"
	"dagc/stdlib/value"
)

// runner executes one script in one session.
type runner struct {
	try        *action.Try
	session    session
	mode       script.Mode
	statements []script.Statement
	// needsCommit reports whether a transaction may be open.
	needsCommit bool
	// implicitTransaction reports whether the open transaction was started by the runner, not by the script.
	implicitTransaction bool
}

// runScript executes the statements, checks the output, and then commits.
func (r *runner) runScript(ctx context.Context) (_ value.Value, err error) {
	if r.mode, err = r.session.readMode(ctx); err != nil {
		return nil, err
	}
	if r.statements, err = script.Split(r.try.Template("sql"), r.mode); err != nil {
		return nil, annotateInterpolationError(err)
	}
	if len(r.statements) == 0 {
		return nil, errors.New("the script has no statement")
	}
	out := newResult(r.try)
	if r.try.Has(saveToKey.Name) {
		if r.isSingleDDL() {
			return nil, r.annotateError(0, errNothingToSave)
		}
		if out.export, err = createExport(ctx, r.try); err != nil {
			return nil, err
		}
		defer out.export.file.Abort()
	}
	if r.isSingleDDL() {
		// The statement commits itself, so the declared type is checked first.
		if err := out.checkAcceptsRowCount(); err != nil {
			return nil, r.annotateError(0, err)
		}
	}
	beginIndex := r.findBeginIndex()
	// A change of mode replaces r.statements, so the length is read in each iteration.
	for i := 0; i < len(r.statements); i++ {
		if i == beginIndex {
			if err := r.beginTransaction(ctx); err != nil {
				return nil, fmt.Errorf("cannot begin a transaction: %w", err)
			}
		}
		if err := r.executeStatement(ctx, i, out); err != nil {
			return nil, r.annotateError(i, err)
		}
	}
	// The file is published first, so that a failure cannot lose the rows of a DELETE … RETURNING.
	if out.export != nil {
		if err := out.export.publishFile(); err != nil {
			return nil, err
		}
	}
	if r.needsCommit {
		if err := r.session.execute(ctx, "COMMIT", nil); err != nil {
			return nil, fmt.Errorf("cannot commit: %w", err)
		}
	}
	if r.try.IsSensor() && !out.ready {
		return nil, action.NotReady{Reason: cmp.Or(out.notReadyReason, "the query gave no row")}
	}
	return out.output, nil
}

// executeStatement executes the statement at index, and stores its rows in out if it provides the script's result.
func (r *runner) executeStatement(ctx context.Context, index int, out *result) error {
	statement := r.statements[index]
	if r.implicitTransaction && r.isIneffectiveInTransaction(index) {
		return transactionError{errors.New("this setting has no effect inside a transaction, so it must come first")}
	}
	if !r.providesResult(index) {
		out = nil
	}
	if session, isMySQL := r.session.(*mysql); isMySQL {
		if err := session.adjustOffset(ctx, statement); err != nil {
			return err
		}
	}
	fmt.Fprintln(r.try.Log, statement.Summarize(r.try.Mask))
	if err := r.sendStatement(ctx, statement, out); err != nil {
		return err
	}
	if out != nil {
		if err := out.buildOutput(); err != nil {
			return err
		}
		fmt.Fprintln(r.try.Log, "rows:", out.rowCount)
	}
	r.trackTransaction(statement)
	return r.refreshMode(ctx, index)
}

func (r *runner) sendStatement(ctx context.Context, statement script.Statement, out *result) error {
	if session, bindsParameters := r.session.(bindingSession); bindsParameters {
		return session.executeBound(ctx, statement, out)
	}
	return r.session.execute(ctx, statement.SQL, out)
}

// providesResult reports whether the statement at index is the last one that does not end a transaction.
func (r *runner) providesResult(index int) bool {
	return (index == 0 || !endsTransaction(r.statements[index])) &&
		!slices.ContainsFunc(r.statements[index+1:], func(s script.Statement) bool { return !endsTransaction(s) })
}

// refreshMode splits the statements after index again if the one at index has changed the session's mode.
func (r *runner) refreshMode(ctx context.Context, index int) error {
	statement := r.statements[index]
	// On MySQL, reading the mode is a query, which resets ROW_COUNT(). Only SET changes the mode there: directly,
	// as a prepared statement, or in a /*! … */ comment.
	mayChangeMode := r.mode.Dialect != script.MySQL ||
		slices.Contains([]string{"set", "execute", "begin", ""}, statement.Verb)
	if index == len(r.statements)-1 || !mayChangeMode {
		return nil
	}
	mode, err := r.session.readMode(ctx)
	if err != nil || mode == r.mode {
		return err
	}
	remainder, err := statement.SplitRemainder(mode)
	r.mode = mode
	r.statements = append(r.statements[:index+1], remainder...)
	return annotateInterpolationError(err)
}

// annotateError prefixes err with the statement at index, and redacts the statement's secrets.
func (r *runner) annotateError(index int, err error) error {
	if r.implicitTransaction && errors.As(err, new(transactionError)) {
		err = fmt.Errorf("%w; a script is one transaction unless the task sets `autocommit = true`", err)
	}
	statement := r.statements[index]
	return fmt.Errorf("statement %d of %d (%s): %w",
		index+1, len(r.statements), statement.Summarize(r.try.Mask), redactSecrets(err, statement, r.try))
}
