package main

import (
	"errors"
	"flag"
	"fmt"
	"os/exec"
)

var bulkRowCount = flag.Int("bulk-rows", 5_000_000, "transfer this many `rows` in the load and save_to workloads")

func listBulkWorkloads() []workload {
	return []workload{
		{"load", `a CSV file into PostgreSQL, against psql's \copy`, func(b *bench) error {
			return b.compareWithPsql(1.2, `load = "rows.csv"; table = "dagc_bench_target"`,
				`\copy dagc_bench_target from rows.csv csv header`)
		}},
		{"save_to", `a PostgreSQL table to a CSV file, against psql's \copy`, func(b *bench) error {
			return b.compareWithPsql(1.5, `sql = "table dagc_bench_source"; save_to = "dagc.csv"`,
				`\copy dagc_bench_source to psql.csv csv header`)
		}},
	}
}

// compareWithPsql times a task with the given keys against copyCommand.
func (b *bench) compareWithPsql(maxRatio float64, keys, copyCommand string) (err error) {
	const (
		baseline     = `psql's \copy`
		maxPeakBytes = 150 << 20
	)
	psqlPath, _ := exec.LookPath("psql")
	if psqlPath == "" || b.postgresURI == "" {
		b.reportSkipped("it needs psql and -postgres")
		return nil
	}
	database, err := createDatabase(b.ctx, b.postgresURI)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.drop()) }()
	buildPsqlArgs := func(commands ...string) []string {
		args := []string{"psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--dbname=" + database.uri}
		for _, command := range commands {
			args = append(args, "--command="+command)
		}
		return args
	}
	source := fmt.Sprintf("dag bulk {\n  @task transfer { conn = \"db\"; %s }\n}\n", keys)
	dagc := b.newDagcSubject(*bulkRowCount, map[string]string{"bulk.dag": source}, "run", "bulk.dag")
	dagc.env = append(dagc.env, "AIRFLOW_CONN_DB="+database.uri)
	dagc.setupArgs = buildPsqlArgs(fmt.Sprintf(`create table dagc_bench_source as select n::bigint id, md5(n::text) name,
		(n / 100.0)::numeric(12, 2) amount, timestamptz '2026-01-01' + n * interval '1 second' created, n %% 2 = 0 is_paid
		from generate_series(1, %d) n`, *bulkRowCount),
		"create table dagc_bench_target (like dagc_bench_source)", `\copy dagc_bench_source to rows.csv csv header`)
	psql := &subject{name: "psql", unitCount: *bulkRowCount, args: buildPsqlArgs(copyCommand)}
	if err := b.measureSubjects("row", dagc, psql); err != nil {
		return err
	}
	b.checkMaxRatio(maxRatio, baseline, dagc.wall, psql.wall)
	b.checkMaxRatio(1, "150 MiB", dagc.peakBytes, maxPeakBytes)
	return nil
}
