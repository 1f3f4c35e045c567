// Package external implements vault.SecretStore for HashiCorp Vault and for a user's command.
package external

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"dagc/runtime/vault"
)

const (
	// notFoundStatus is the exit status for an entry that does not exist. Common programs do not fail with it.
	notFoundStatus = 44
	maxStderrBytes = 2000
)

// Command is a shell command that is called with the kind and the name of an entry as two more arguments, and
// prints the entry.
type Command string

// Fetch implements vault.SecretStore.
func (c Command) Fetch(ctx context.Context, kind, name string) (text string, exists bool, err error) {
	// The limit leaves room for a line ending, and for one byte that shows an entry to be too large.
	stdout := &prefixWriter{limit: vault.MaxEntryBytes + 3}
	stderr := &prefixWriter{limit: maxStderrBytes}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", strings.TrimSpace(string(c))+` "$@"`, "sh", kind, name)
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	err = cmd.Run()
	if exitErr, ok := errors.AsType[*exec.ExitError](err); ok && exitErr.ExitCode() == notFoundStatus {
		return "", false, nil
	}
	if err == nil && len(stdout.data) == 0 {
		// A failed pipeline often exits with 0, and must not yield an empty value.
		err = fmt.Errorf("it printed nothing; expected a value, or exit status %d for a missing entry", notFoundStatus)
	}
	text, hasNewline := strings.CutSuffix(string(stdout.data), "\n")
	if hasNewline {
		text = strings.TrimSuffix(text, "\r")
	}
	if err == nil {
		return text, true, nil
	}
	if message := strings.Join(strings.Fields(strings.ToValidUTF8(string(stderr.data), "")), " "); message != "" {
		err = fmt.Errorf("%w: %s", err, message)
	}
	return "", false, fmt.Errorf("--secrets-command failed: %w", err)
}

// prefixWriter keeps the first limit bytes that are written to it.
type prefixWriter struct {
	data  []byte
	limit int
}

func (w *prefixWriter) Write(p []byte) (int, error) {
	w.data = append(w.data, p[:min(len(p), w.limit-len(w.data))]...)
	return len(p), nil
}
