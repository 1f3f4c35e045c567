package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // The runs and tries are read without dagc's own code.
	_ "modernc.org/sqlite"
)

type instance struct {
	Dag   string `json:"dag_id"`
	Run   string `json:"dag_run_id"`
	Task  string `json:"task_id"`
	Index int    `json:"map_index"`
}

type try struct {
	instance
	number int
}

// journalEntry is a line of the journal. For a hook, an event or a release, Task is its name, id or number.
type journalEntry struct {
	kind string
	try
}

type run struct {
	dag, id, state string
	date           int64
	done           bool
}

// observedState is the data collected during a soak.
type observedState struct {
	// firstTick and lastTick bound the schedules.
	firstTick, lastTick time.Time
	// faultCounts has the number of injected faults of each name.
	faultCounts map[string]int

	// triggeredRuns and postedEvents map each id that was sent to whether the server confirmed it.
	triggeredRuns, postedEvents map[string]bool
	// reportedSuccesses maps each instance to the try number with which the API first reported it as successful.
	reportedSuccesses map[instance]int
	requestErrors     []error
	gauges            gaugeSamples

	journal []journalEntry

	runs []run
	// tries has the state of each recorded try, or "lost".
	tries map[try]string
	logs  map[try]string
}

func (e *observedState) readJournal(path string) error {
	text, err := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		var n journalEntry
		if _, err := fmt.Sscan(line, &n.kind, &n.Dag, &n.Run, &n.Task, &n.Index, &n.number); err != nil {
			return fmt.Errorf("the journal's line %q: %w", line, err)
		}
		e.journal = append(e.journal, n)
	}
	return err
}

func (e *observedState) readStore(ctx context.Context, driver, source string) error {
	db, err := sql.Open(driver, source)
	if err != nil {
		return err
	}
	defer db.Close()
	forEachRow := func(query string, onRow func(), destinations ...any) error {
		rows, err := db.QueryContext(ctx, query)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			if err := rows.Scan(destinations...); err != nil {
				return err
			}
			onRow()
		}
		return rows.Err()
	}
	var (
		r        run
		t        try
		tryState string
	)
	e.tries = map[try]string{}
	return errors.Join(
		forEachRow(`SELECT dag_id, run_id, state, logical_date, done FROM runs`,
			func() { e.runs = append(e.runs, r) }, &r.dag, &r.id, &r.state, &r.date, &r.done),
		forEachRow(`SELECT dag_id, run_id, task, map_index, try, CASE cause WHEN 'lost' THEN cause ELSE tries.state END
			FROM tries JOIN runs ON runs.id = run WHERE hook = ''`,
			func() { e.tries[t] = tryState }, &t.Dag, &t.Run, &t.Task, &t.Index, &t.number, &tryState))
}

func (e *observedState) writeSummary(out io.Writer) {
	lostCount, lineCounts := 0, map[string]int{}
	for _, state := range e.tries {
		if state == "lost" {
			lostCount++
		}
	}
	for _, n := range e.journal {
		lineCounts[n.kind]++
	}
	fmt.Fprintf(out, "%s, faults %v: %d runs, %d tries (%d lost), %d logs, %d successes seen through the API\nlines of the journal: %v\n",
		e.lastTick.Sub(e.firstTick), e.faultCounts, len(e.runs), len(e.tries), lostCount, len(e.logs), len(e.reportedSuccesses), lineCounts)
	if e.gauges != nil {
		for _, g := range listStableGauges() {
			fmt.Fprintf(out, "%s, the median of each quarter: %.0f\n", g.name, e.gauges.computeQuarterMedians(g))
		}
	}
}
