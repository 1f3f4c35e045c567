package service_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/home"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/runtime/vault"
)

// A run of approvalSource blocks on the approval, so its backfill has one running and one queued run.
const approvalSource = `
asset a = "a"
dag d {
  schedule = "@daily"; start_date = "2020-01-01"; end_date = "2020-01-09"
  @task ask { approval = "Go on?"; outlets = [a] }
}`

// dumpTables returns the rows of every table that a request could modify.
func dumpTables(db *sql.DB) string {
	var text strings.Builder
	for _, table := range []string{"runs", "instances", "dags", "pools", "vault", "backfills", "approvals", "asset_events", "join_tokens", "users"} {
		rows := must(db.Query("SELECT * FROM " + table))
		for row := make([]any, len(must(rows.Columns()))); rows.Next(); {
			destinations := make([]any, len(row))
			for i := range row {
				destinations[i] = &row[i]
			}
			must(0, rows.Scan(destinations...))
			fmt.Fprintln(&text, table, row)
		}
		must(0, errors.Join(rows.Err(), rows.Close()))
	}
	return text.String()
}

func TestAudit_FailedInsertRollsBackChange(t *testing.T) {
	t.Parallel()
	type operation func(context.Context, *service.Service) error
	send := func(req request.Request) operation {
		return func(ctx context.Context, svc *service.Service) error {
			_, err := svc.Dispatch(ctx, "", req)
			return err
		}
	}
	run := request.RunRef{DagID: "d", RunID: "r"}
	for op, apply := range map[auth.Operation]operation{
		auth.TriggerRun:     send(request.Trigger{DagID: "d"}),
		auth.PauseDag:       send(request.Pause{DagIDs: []string{"d"}, Paused: true}),
		auth.CancelRun:      send(request.Cancel{RunRef: run}),
		auth.ClearTasks:     send(request.Clear{DagID: "d"}),
		auth.MarkRun:        send(request.Mark{RunRef: run, State: engine.Success, Note: new("n")}),
		auth.NoteRun:        send(request.SetNote{RunRef: run, Note: "n"}),
		auth.DeleteRun:      send(request.DeleteRun{DagID: "d", RunID: "backfill__2020-01-02T00:00:00+00:00"}),
		auth.Approve:        send(request.Approve{RunRef: run, TaskID: "ask", MapIndex: -1, Answer: "approve"}),
		auth.PauseBackfill:  send(request.PauseBackfill{ID: 1, Paused: true}),
		auth.CancelBackfill: send(request.CancelBackfill{ID: 1}),
		auth.PostAssetEvent: send(request.PostEvent{URI: "a"}),
		auth.SetPool:        send(request.SetPool{Name: "p", Slots: new(1)}),
		// No run has ended, so this removes only an event.
		auth.CleanHistory: send(request.Clean{Before: time.Now().Add(time.Hour)}),
		auth.SetSecret: func(ctx context.Context, svc *service.Service) error {
			_, err := svc.Vault().Secrets().Put(ctx, map[string]string{"s": "x"}, vault.Fail)
			return err
		},
		auth.DeleteVariable: func(ctx context.Context, svc *service.Service) error { return svc.Vault().Variables().Delete(ctx, "v") },
		auth.ResetSecrets:   func(ctx context.Context, svc *service.Service) error { return svc.Vault().Reset(ctx) },
		auth.CreateJoinToken: func(ctx context.Context, svc *service.Service) error {
			_, err := svc.Auth().CreateJoinToken(ctx, "q")
			return err
		},
	} {
		t.Run(string(op), func(t *testing.T) {
			t.Parallel()
			ctx := auth.WithActor(t.Context(), auth.Actor{Name: "ada", Role: auth.Admin, Via: auth.UI, Address: "::1"})
			dir := t.TempDir()
			svc, stop := serveSource(t, dir, approvalSource)
			must(request.Do(ctx, svc, "bob", request.Trigger{DagID: "d", RunID: "r"}))
			must(request.Do(ctx, svc, "", request.Backfill{DagID: "d", From: "2020-01-01", To: "2020-01-02", MaxActiveRuns: 1}))
			must(request.Do(ctx, svc, "bob", request.PostEvent{URI: "a"}))
			must(svc.Vault().Variables().Put(ctx, map[string]vault.Variable{"v": {}}, vault.Fail))
			waitUntil(t, svc, "two tasks wait", func() bool {
				return must(svc.Instances().SearchInstances(ctx, store.InstanceSearch{States: []engine.State{engine.Deferred}})).Total == 2
			})
			// client reaches the server through its socket.
			client := must(service.Open(ctx, must(home.At(dir))))
			defer client.Close()
			db := must(sql.Open("sqlite", filepath.Join(dir, "state.db")+"?_busy_timeout=60000"))
			defer db.Close()

			must(db.Exec(`CREATE TRIGGER full BEFORE INSERT ON audit BEGIN SELECT RAISE(FAIL, 'audit insert failed'); END`))
			initialRows := dumpTables(db)
			if err := apply(ctx, client); err == nil || !strings.Contains(err.Error(), "audit insert failed") {
				t.Errorf("with a failing audit insert: %v", err)
			}
			_ = stop()
			if dumpTables(db) != initialRows {
				t.Errorf("the change was kept:\n%s\nbefore it:\n%s", dumpTables(db), initialRows)
			}

			must(db.Exec(`DROP TRIGGER full`))
			serveSource(t, dir, approvalSource)
			must(0, apply(ctx, client))
			entries := must(client.Auth().ListAuditEntries(ctx, store.AuditFilter{Operation: string(op), User: "ada", Via: "ui"}))
			expectedCount := 1
			if op == auth.ClearTasks {
				expectedCount = 3 // It has an entry for each run of the dag.
			}
			if entries.Total != expectedCount || entries.Items[0].Address != "::1" {
				t.Errorf("the audit log contains %+v", entries)
			}
		})
	}
}
