package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/progress"
	"dagc/cmd/internal/rpc"
)

// withFormatFlags adds --json and Airflow's --output to cmd. isJSONOutput reads them.
func withFormatFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	format := cmd.Flags().StringP("output", "o", "table", "print a `FORMAT`: table or json")
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *format != "table" && *format != "json" {
			return newUsageError("--output must be table or json")
		}
		return run(cmd, args)
	}
	return cmd
}

func isJSONOutput(cmd *cobra.Command) bool {
	return cmd.Flag("json").Value.String() == "true" || cmd.Flag("output").Value.String() == "json"
}

// withLimitFlag adds --limit to a command that lists an unbounded number of items.
func withLimitFlag(cmd *cobra.Command, limit *uint32) *cobra.Command {
	cmd.Flags().Uint32VarP(limit, "limit", "n", 100, "list only the newest `N`, or for 0 all")
	return cmd
}

// tableFormat describes how to print a list: comma-separated headers, and a function that returns an item's
// cells.
type tableFormat[T any] struct {
	headers  string
	getCells func(T) []any
}

// newListCommand makes cmd print the items that listItems returns.
func (t tableFormat[T]) newListCommand(cmd *cobra.Command, listItems func(*cobra.Command, *rpc.Client, []string) ([]T, error)) *cobra.Command {
	return withFormatFlags(withReadOnlyClient(cmd, func(cmd *cobra.Command, client *rpc.Client, args []string) error {
		items, err := listItems(cmd, client, args)
		if err != nil {
			return err
		}
		return t.printItems(cmd, items...)
	}))
}

// printItems prints items as a table, or as a JSON array if isJSONOutput is true.
func (t tableFormat[T]) printItems(cmd *cobra.Command, items ...T) error {
	if isJSONOutput(cmd) {
		return printJSON(cmd, append([]T{}, items...))
	}
	if len(items) == 0 {
		cmd.PrintErrln("There are none.")
		return nil
	}
	buffered := bufio.NewWriter(cmd.OutOrStdout())
	out := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, strings.ReplaceAll(t.headers, ",", "\t"))
	for _, item := range items {
		var texts []string
		for _, value := range t.getCells(item) {
			texts = append(texts, formatCell(value))
		}
		fmt.Fprintln(out, strings.Join(texts, "\t"))
	}
	return cmp.Or(out.Flush(), buffered.Flush())
}

// formatCell formats value with control characters replaced, so that user text cannot corrupt the table or
// send terminal escape sequences.
func formatCell(value any) string {
	if list, ok := value.([]string); ok {
		value = strings.Join(list, ", ")
	}
	return cmp.Or(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, fmt.Sprint(value)), "-")
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return progress.FormatDate(t.Local())
}

func formatElapsed(started, ended time.Time) string {
	if started.IsZero() || ended.IsZero() {
		return "-"
	}
	return progress.FormatDuration(ended.Sub(started))
}

// truncateText truncates text to the 80 characters that a table cell shows.
func truncateText(text string) string {
	if prefix := fmt.Sprintf("%.80s", text); prefix != text {
		return prefix + "…"
	}
	return text
}
