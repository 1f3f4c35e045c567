package cli

import (
	"os"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/daglookup"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/service"
)

// dagTestFlags implements `dagc run` for a dag that is identified by its id instead of its file.
type dagTestFlags struct {
	directoryFlags dagDirectoryFlags
	file           string
	runFlags       runFlags
}

func (t *dagTestFlags) run(cmd *cobra.Command, dagID string, date []string) error {
	if _, err := os.Stat(t.directoryFlags.dir); err == nil {
		t.runFlags.dagDirectory = t.directoryFlags.dir
	}
	if t.file == "" {
		findFile := t.directoryFlags.newDagHandler(func(_ *cobra.Command, dag daglookup.Dag) error {
			t.file = dag.Path()
			return nil
		})
		err := runWithReadOnlyClient(cmd, func(client *rpc.Client) error { return findFile(cmd, client, []string{dagID}) })
		if err != nil {
			return err
		}
	}
	if len(date) > 0 {
		t.runFlags.request.Date = date[0]
	}
	t.runFlags.source = sourceFlags{cmd: cmd, defines: t.directoryFlags.defines, dagID: dagID}
	t.runFlags.request.Parallelism = service.DefaultParallelism
	return t.runFlags.run(cmd, t.file)
}

func newDagsTestCommand() *cobra.Command {
	var t dagTestFlags
	cmd := &cobra.Command{
		Use: "test DAG [DATE]", Short: "Run a dag's file on this machine, as `dagc run` does",
		RunE: func(cmd *cobra.Command, args []string) error { return t.run(cmd, args[0], args[1:]) },
	}
	cmd.Flags().StringVarP(&t.file, "dagfile-path", "f", "", "take the dag from this `FILE`")
	cmd.Flags().BoolVar(&t.runFlags.json, "json", false, "print the result as JSON")
	return t.directoryFlags.addFlags(t.runFlags.params.addFlags(cmd, "conf", "c"))
}

func newTasksTestCommand(render bool) *cobra.Command {
	t := dagTestFlags{runFlags: runFlags{dryRun: render}}
	cmd := &cobra.Command{
		Use: "test DAG TASK [DATE]", Short: "Run one task on this machine, as `dagc run --only` does",
		RunE: func(cmd *cobra.Command, args []string) error {
			t.runFlags.request.Only = args[1:2]
			return t.run(cmd, args[0], args[2:])
		},
	}
	if render {
		cmd.Use = "render DAG TASK [DATE]"
		cmd.Short = "Print what one task would run"
	}
	return t.directoryFlags.addFlags(t.runFlags.params.addFlags(cmd, "task-params", "t"))
}
