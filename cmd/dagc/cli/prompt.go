package cli

import (
	"bufio"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"dagc/runtime/vault"
)

// withYesFlag adds --yes to cmd. confirmAction reads it.
func withYesFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolP("yes", "y", false, "do not prompt for confirmation, even on a terminal")
	return cmd
}

// shouldPrompt reports whether confirmAction would prompt: stdin is a terminal and --yes is not set.
func shouldPrompt(cmd *cobra.Command) bool {
	yes, _ := cmd.Flags().GetBool("yes")
	return !yes && term.IsTerminal(int(os.Stdin.Fd()))
}

// confirmAction prompts for confirmation if shouldPrompt is true, and returns errReported unless the user
// confirms.
func confirmAction(cmd *cobra.Command, format string, args ...any) error {
	if !shouldPrompt(cmd) {
		return nil
	}
	cmd.PrintErrf(format+" [y/N] ", args...)
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer == "y" || answer == "yes" {
		return nil
	}
	cmd.PrintErrln("Nothing was changed.")
	return errReported
}

// readSecret prompts on the terminal without echo, or else reads stdin and strips its final line ending.
func readSecret(cmd *cobra.Command, prompt string) (text string, err error) {
	var data []byte
	if stdin := int(os.Stdin.Fd()); term.IsTerminal(stdin) {
		cmd.PrintErr(prompt + ": ")
		data, err = term.ReadPassword(stdin)
		cmd.PrintErrln()
	} else {
		data, err = io.ReadAll(io.LimitReader(os.Stdin, 2*vault.MaxEntryBytes))
	}
	text = strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(string(data), "\ufeff"), "\n"), "\r")
	if err == nil && text == "" {
		return "", newUsageError("no value was given: type it at the prompt, or pipe it to stdin")
	}
	return text, err
}
