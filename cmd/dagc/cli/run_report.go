package cli

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"dagc/cmd/internal/progress"
	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/spec/ir"
)

// summaryLineCount is the number of log lines that the summary shows for a failed task.
const summaryLineCount = 15

func newFailureDetails(svc *service.Service, run *service.Run, req service.RunRequest, root string) progress.FailureDetails {
	planOnce := sync.OnceValues(func() (*engine.Plan, error) { return engine.NewPlan(req.Dag) })
	return progress.FailureDetails{
		Location: func(key engine.Key) (ir.Span, string) {
			plan, err := planOnce()
			if err != nil || plan.Task(key) == nil || plan.Task(key).Meta.Span.File == "" {
				return ir.Span{}, ""
			}
			span := plan.Task(key).Meta.Span
			text := ""
			number := 0
			for line := range strings.Lines(req.Sources[span.File]) {
				number++
				if number == span.Line {
					text = strings.TrimRight(line, "\r\n")
					break
				}
			}
			span.File = filepath.Join(root, span.File)
			return span, text
		},
		Tail: func(key engine.Key, try int) string {
			tail, err := svc.Logs().ReadLogTail(run, key, try, summaryLineCount)
			if err != nil {
				return err.Error()
			}
			return tail
		},
		Command: func(key engine.Key) string {
			return formatCommandLine("tasks", "logs", run.DagID, run.RunID, key.String())
		},
	}
}

// formatResumeCommand returns the command line that resumes req. It repeats only the flags that select the
// dag, because the run stores its params and defines.
func formatResumeCommand(cmd *cobra.Command, req service.RunRequest) string {
	args := []string{"run", req.File}
	if flag := cmd.Flag("dag"); flag == nil || flag.Changed { // `dags test` has no --dag flag.
		args = append(args, "--dag", req.Dag.ID)
	}
	if flag := cmd.Flag("dags"); flag != nil && flag.Changed {
		args = append(args, "--dags", flag.Value.String())
	}
	return formatCommandLine(append(args, "--resume")...)
}

// formatCommandLine returns a dagc command line with args quoted for a shell.
func formatCommandLine(args ...string) string {
	quotedArgs := []string{"dagc"}
	for _, arg := range args {
		if quoted, err := syntax.Quote(arg, syntax.LangBash); err == nil {
			arg = quoted
		}
		quotedArgs = append(quotedArgs, arg)
	}
	return strings.Join(quotedArgs, " ")
}

func printDryRun(cmd *cobra.Command, svc *service.Service, req service.RunRequest, asJSON bool) error {
	run, previews, err := svc.DryRun(cmd.Context(), req)
	if err != nil {
		return err
	}
	if asJSON {
		err = printJSON(cmd, struct {
			DagID       string            `json:"dag_id"`
			LogicalDate time.Time         `json:"logical_date"`
			Tasks       []service.Preview `json:"tasks"`
		}{run.DagID, run.LogicalDate, previews})
	} else {
		fmt.Fprintf(os.Stderr, "Dry run of %s for %s\n", run.DagID, progress.FormatDate(run.LogicalDate))
		err = printPreviews(previews)
	}
	for _, p := range previews {
		if err == nil && p.Error != "" {
			err = errReported
		}
	}
	return err
}

func printPreviews(previews []service.Preview) error {
	out := bufio.NewWriter(os.Stdout)
	palette := progress.PaletteOf(os.Stdout)
	for _, p := range previews {
		var note string
		switch {
		case p.Skipped:
			note = " (skipped: its `when` is false)"
		case p.Mapped:
			note = " (once for each element)"
		case p.Action == "":
			note = " (runs nothing)"
		}
		fmt.Fprintln(out, palette.Bold(p.ID)+palette.Dim(note))
		for _, arg := range p.Args {
			printKey(out, palette, "("+arg.Name+")", arg.Text)
		}
		for _, field := range p.Fields {
			printKey(out, palette, field.Name, field.Text)
		}
		if p.Error != "" {
			printKey(out, palette, "error", palette.State(engine.Failed, p.Error))
		}
	}
	return out.Flush()
}

func printKey(out *bufio.Writer, palette progress.Palette, name, text string) {
	text = strings.TrimRight(text, "\n")
	if strings.Contains(text, "\n") {
		text = strings.ReplaceAll("\n"+text, "\n", "\n    ")
	} else {
		text = " " + text
	}
	fmt.Fprintf(out, "  %s%s\n", palette.Dim(name+":"), text)
}
