package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"dagc/runtime/home"
	"dagc/runtime/logs"
)

// readLogs reads the log of each try that the journal shows to have started.
func (e *observedState) readLogs(ctx context.Context, state home.Home) error {
	store, err := state.OpenStoreReadOnly(ctx)
	if err != nil {
		return err
	}
	defer store.Close()
	e.logs = map[try]string{}
	for _, n := range e.journal {
		if n.kind != "start" {
			continue
		}
		log, err := state.Logs(store).Open(logs.Key{Run: n.Dag + "\x00" + n.Run, Task: n.Task, MapIndex: n.Index, Try: n.number})
		if err != nil {
			return err
		}
		text, err := io.ReadAll(log)
		if err := errors.Join(err, log.Close()); err != nil {
			return err
		}
		e.logs[n.try] = string(text)
	}
	return nil
}

// checkLogs expects the log of each try of the `step` template to have every line once.
func (v *checker) checkLogs() {
	for _, n := range v.journal {
		expected := "1\n2\n3\n4\n"
		switch n.kind {
		case "end":
			expected += fmt.Sprintf("{\"id\": %q}\n", n.Run)
		case "fail":
			expected += "dagc: exit code 1\n"
		default:
			continue
		}
		if actual := v.logs[n.try]; actual != expected {
			v.addViolationf("the log of %v is %q, expected %q", n.try, actual, expected)
		}
	}
}
