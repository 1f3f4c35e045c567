package store

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"dagc/spec/testutil/testenv"
)

// idleMySQLSchemas contains the URLs of migrated databases whose test has ended. A migration takes MySQL seconds.
var idleMySQLSchemas = make(chan string, 16)

// requireMigratedServer is requireServer for a test that accepts a migrated database without rows.
func requireMigratedServer(t *testing.T, scheme string) (url string) {
	select {
	case url = <-idleMySQLSchemas:
		resetMySQLSchema(t, url)
	default:
		url = requireServer(t, scheme)
	}
	if strings.HasPrefix(url, "mysql") {
		t.Cleanup(func() {
			select {
			case idleMySQLSchemas <- url:
			default:
			}
		})
	}
	return url
}

func resetMySQLSchema(t *testing.T, url string) {
	s := testenv.Must(OpenURL(t.Context(), url))
	defer s.Close()
	tables := slices.DeleteFunc(testenv.Must(s.queryAll(t.Context(), singleColumn[string], `SHOW TABLES`)), func(table string) bool {
		return slices.Contains([]string{"schema_versions", "migration_progress", "write_lock", "lease"}, table)
	})
	mustWrite(t, s, func(tx *Tx) error {
		err := tx.execAll(nil, `SET foreign_key_checks = 0`, `UPDATE lease SET epoch = 0, url = '', certificate = NULL, expires_at = 0`)
		for _, table := range tables {
			err = errors.Join(err, tx.execAll(nil, `DELETE FROM `+table))
		}
		return errors.Join(err, tx.PutPool(Pool{Name: DefaultPool, Slots: 128, Description: "For the tasks that name no pool"}))
	})
	for _, table := range tables {
		if strings.Contains(getMySQLTableDefinition(t, s, table), "AUTO_INCREMENT=") {
			assertEqual(t, mysqlDialect{}.setSequence(s.tx, table, 0), nil)
		}
	}
}
