package service_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"dagc/runtime/home"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/stdlib"
)

func TestServe_StopsWhenStateIsRemoved(t *testing.T) {
	t.Parallel()
	for _, path := range []string{".", "state.db", "state.db-wal", "server"} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			state := must(home.At(filepath.Join(t.TempDir(), "state")))
			svc := must(service.Open(ctx, state))
			defer svc.Close()
			source := staticDagSource{t.TempDir(), "dag d { @task t {} }", make(chan struct{})}
			result := make(chan error)
			go func() {
				result <- svc.Serve(ctx, service.ServeConfig{DagSource: source, Actions: stdlib.Actions(), Log: slog.New(slog.DiscardHandler)})
			}()
			<-source.loaded
			// The server may create a file in a directory while its other files are removed.
			if err := os.RemoveAll(state.Path(path)); err != nil && !errors.Is(err, syscall.ENOTEMPTY) {
				t.Error(err)
			}
			if err := <-result; !errors.Is(err, store.ErrFileRemoved) {
				t.Errorf("Serve returned %v, expected ErrFileRemoved", err)
			}
		})
	}
}

func TestWrite_FailsWhenDatabaseIsReplaced(t *testing.T) {
	t.Parallel()
	state := must(home.At(filepath.Join(t.TempDir(), "state")))
	first := must(state.OpenStore(t.Context()))
	defer first.Close()
	must(0, os.RemoveAll(state.Dir))
	defer must(state.OpenStore(t.Context())).Close()
	if err := first.Write(t.Context(), func(*store.Tx) error { return nil }); !errors.Is(err, store.ErrFileRemoved) {
		t.Errorf("Write returned %v, expected ErrFileRemoved", err)
	}
}
