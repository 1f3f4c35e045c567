package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"dagc/spec/testutil/testdb"
)

// checksProgram runs each check on the valid rows, whose id is below 10, and on all rows.
const checksProgram = `
import "std/checks"

@group run_checks(where: code) {
  checks.not_null("orders", "status", where)
  checks.unique("orders", ["customer", "status"], where)
  checks.accepted_values("orders", "status", ["paid", "open", nil], where)
  checks.row_count("orders", 1, 3, where)
  checks.references("orders", "customer", "customers", where = where)
}

dag quality {
  defaults { conn = "warehouse" }
  @task create {
    sql = "create table customers (id int); insert into customers values (1), (null);" +
      "create table orders (id int, customer int, status varchar(9), placed timestamp null);" +
      "insert into orders values (1, 1, 'paid', '2026-02-28 12:00:00'), (2, null, 'open', null), (3, null, 'open', null)," +
      "(11, 1, 'paid', null), (12, 7, null, null), (13, 1, 'lost', null)"
  }
  create >> [
    run_checks(sql("id < 10")) as valid,
    run_checks(sql("true")) as invalid,
    checks.freshness("orders", "placed", 48h) as fresh,
    checks.freshness("orders", "placed", 1h) as stale,
    checks.freshness("orders", "placed", 1h, where = sql("id > 10")) as undated,
    checks.row_count("orders", where = sql("id > 99")) as empty,
    checks.not_null("orders", "misspelled") as misspelled,
  ]
}
`

func TestStdChecks_PassValidRowsAndShowOffendingOnes(t *testing.T) {
	for name, getURI := range map[string]func(testing.TB) string{
		"sqlite":   func(testing.TB) string { return "sqlite:///quality.db" },
		"postgres": testdb.Postgres,
		"mariadb":  testdb.MariaDB,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := workspace{t, t.TempDir()}
			if err := os.WriteFile(filepath.Join(w.dir, "quality.dag"), []byte(checksProgram), 0o600); err != nil {
				t.Fatal(err)
			}
			cmd := w.newCommand("dagc", "run", "quality.dag", "--date", "2026-03-01")
			cmd.Env = append(cmd.Env, "AIRFLOW_CONN_WAREHOUSE="+getURI(t))
			output, _ := cmd.CombinedOutput()
			assertMatchesAll(t, string(output),
				`\nvalid.not_null: success`, `\nvalid.unique: success`, `\nvalid.accepted_values: success`,
				`\nvalid.row_count: success`, `\nvalid.references: success`, `\nfresh: success`,
				`invalid.not_null: failed.*orders.status has NULLs, as in \[\{"customer":7,"id":12,[^{]*\]`,
				`invalid.unique: failed.*as in \[\{"customer":1,"duplicate_count":2,"status":"paid"\}\]`,
				`invalid.accepted_values: failed.*as in \[\{"customer":1,"id":13,[^{]*\]`,
				`invalid.row_count: failed.*orders has 6 rows, and the maximum is 3`,
				`invalid.references: failed.*as in \[\{"customer":7,"id":12,[^{]*\]`,
				`stale: failed.*the latest orders.placed is 2026-02-28`,
				`undated: failed.*has no time`, `empty: failed.*has 0 rows`, `misspelled: failed`)
		})
	}
}

func assertMatchesAll(t *testing.T, text string, patterns ...string) {
	t.Helper()
	var unmatched []string
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			unmatched = append(unmatched, pattern)
		}
	}
	if unmatched != nil {
		t.Fatalf("expected matches of %q in:\n%s", unmatched, text)
	}
}
