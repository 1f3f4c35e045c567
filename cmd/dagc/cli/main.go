// Package cli implements the dagc command line. A program that calls Main with
// a registry of its own is a dagc with additional actions.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	_ "time/tzdata" // Timezones must not depend on the host.

	"github.com/spf13/cobra"

	"dagc/cmd/internal/settings"
	"dagc/stdlib/action"
)

// errReported fails a command that has already printed its error.
var errReported = errors.New("failure already reported")

// usageError is a command-line error that the command itself detects. The exit status is 2.
type usageError struct{ error }

func newUsageError(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// defaultGCPercent applies unless GOGC is set. Compiling and scheduling allocate much and retain little.
const defaultGCPercent = 200

// Main runs the command in os.Args and returns the exit status. Every command
// compiles and runs tasks with actions, which is usually stdlib.Actions().With(...).
func Main(actions *action.Registry) int {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(defaultGCPercent)
	}
	root := newRootCommand()
	// Cobra rejects unknown commands, flags and argument counts before this hook.
	usageIsValid := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := settings.Apply(cmd); err != nil {
			return err
		}
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), rejectServerVariable(cmd))
		usageIsValid = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(withActions(context.Background(), actions))
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
		return 1
	case !usageIsValid || errors.As(err, new(usageError)):
		fmt.Fprintf(os.Stderr, "dagc: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
		return 2
	default:
		fmt.Fprintf(os.Stderr, "dagc: %v\n", err)
		return 1
	}
}
