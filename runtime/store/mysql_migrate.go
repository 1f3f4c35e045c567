package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// MySQL commits each DDL statement by itself, so a migration records its progress after each statement, and a
// later process resumes it. The row of migration_progress for a version has the index of its next statement.
// is_started means that this DDL statement was sent, and that its outcome is unknown.

// mysqlAlreadyAppliedCodes are the error numbers of a repeated DDL statement: ER_TABLE_EXISTS_ERROR,
// ER_BAD_TABLE_ERROR, ER_DUP_FIELDNAME, ER_DUP_KEYNAME and ER_CANT_DROP_FIELD_OR_KEY.
var mysqlAlreadyAppliedCodes = []uint16{1050, 1051, 1060, 1061, 1091}

// migrationLockNameSQL is specific to the database, and within the limit of 64 characters.
const migrationLockNameSQL = `SHA2(CONCAT('dagc ', DATABASE()), 256)`

type migrationProgress struct {
	version, statementIndex int
	isStarted               bool
}

// applyMigrations holds a session lock, which the server releases only after the last statement of a killed
// process has ended.
func (mysqlDialect) applyMigrations(ctx context.Context, s *Store, scripts []string) error {
	tx := s.tx
	isLocked, err := tx.queryOne(ctx, singleColumn[bool], `SELECT GET_LOCK(`+migrationLockNameSQL+`, ?)`, mysqlLockTimeoutSeconds)
	if err != nil {
		return err
	} else if !*isLocked {
		return errors.New("timed out waiting for another process to migrate the schema")
	}
	defer tx.exec(`DO RELEASE_LOCK(` + migrationLockNameSQL + `)`) //nolint:errcheck // The lock ends with a failed session.
	err = tx.execAll(nil,
		`CREATE TABLE IF NOT EXISTS schema_versions (version BIGINT PRIMARY KEY) `+mysqlTableOptions,
		`CREATE TABLE IF NOT EXISTS migration_progress (version BIGINT PRIMARY KEY, statement_index BIGINT NOT NULL,
			is_started BOOLEAN NOT NULL) `+mysqlTableOptions,
		`CREATE TABLE IF NOT EXISTS write_lock (id BIGINT PRIMARY KEY) `+mysqlTableOptions,
		mysqlWriteLockSQL)
	if err != nil {
		return err
	}
	currentVersion, err := s.readSchemaVersion(ctx, len(scripts))
	if err != nil {
		return err
	}
	schema := mysqlSchema{}
	for index, script := range scripts {
		var steps []migrationStep
		for _, statement := range parseSQL(script).split(";") {
			text, isDDL := schema.translateDDL(statement)
			steps = append(steps, migrationStep{text, isDDL})
		}
		if index < currentVersion {
			continue
		}
		if err := resumeMigration(ctx, tx, index+1, steps); err != nil {
			return fmt.Errorf("migrating to schema version %d: %w", index+1, err)
		}
	}
	return nil
}

type migrationStep struct {
	text  string
	isDDL bool
}

// resumeMigration executes the steps of version that have not been applied, and then records the version.
func resumeMigration(ctx context.Context, tx *Tx, version int, steps []migrationStep) error {
	rows, err := tx.queryAll(ctx, func(p *migrationProgress) []any { return []any{&p.version, &p.statementIndex, &p.isStarted} },
		`SELECT version, statement_index, is_started FROM migration_progress WHERE version = ?`, version)
	if err != nil {
		return err
	}
	progress := append(rows, migrationProgress{version: version})[0]
	for progress.statementIndex < len(steps) {
		step := steps[progress.statementIndex]
		next := migrationProgress{version: version, statementIndex: progress.statementIndex + 1}
		if step.isDDL {
			err = applyDDLStep(tx, step.text, progress)
		} else {
			err = applyDataStep(tx, step.text, next)
		}
		if err != nil {
			return fmt.Errorf("%.60s: %w", step.text, err)
		}
		progress = next
	}
	_, err = tx.exec(`INSERT INTO schema_versions (version) VALUES (?)`, version)
	return err
}

func applyDDLStep(tx *Tx, statement string, progress migrationProgress) error {
	mayBeApplied := progress.isStarted
	progress.isStarted = true
	if err := progress.save(tx); err != nil {
		return err
	}
	_, err := tx.exec(statement)
	code := getMySQLErrorCode(err)
	if mayBeApplied && slices.Contains(mysqlAlreadyAppliedCodes, code) {
		return nil
	}
	if err != nil && !isMySQLConnectionError(err) {
		// The next process must not take another application's table of the same name for this statement's.
		progress.isStarted = mayBeApplied
		return errors.Join(err, progress.save(tx))
	}
	return err
}

// applyDataStep commits statement together with next. After an error, closing the store rolls it back.
func applyDataStep(tx *Tx, statement string, next migrationProgress) error {
	if err := tx.execAll(nil, "BEGIN", statement); err != nil {
		return err
	}
	if err := next.save(tx); err != nil {
		return err
	}
	return tx.execAll(nil, "COMMIT")
}

func (p migrationProgress) save(tx *Tx) error {
	_, err := tx.exec(`REPLACE INTO migration_progress (version, statement_index, is_started) VALUES (?, ?, ?)`,
		p.version, p.statementIndex, p.isStarted)
	return err
}
