package cli

import (
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/doctor"
	"dagc/compiler"
	"dagc/compiler/lsp"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

func newLSPCommand() *cobra.Command {
	var src sourceFlags
	cmd := &cobra.Command{
		Use:   "lsp",
		Short: "Run the language server on standard input and output",
		Long: `Serve the Language Server Protocol on standard input and output.

An editor starts this command itself. It gets diagnostics, completion, hover,
navigation, rename, quick fixes and formatting.`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			loader, err := src.newLoader()
			if err != nil {
				return err
			}
			return lsp.Serve(cmd.InOrStdin(), cmd.OutOrStdout(), lsp.Options{
				Version: Version(), Actions: loader.Actions, Defines: loader.Defines, Now: time.Now,
				Draw: func(w io.Writer, dag *ir.Dag) error { return printGraph(w, dag, "svg", nil) },
				CheckEmbeddedCode: func(ctx context.Context, unit *compiler.Unit) diag.List {
					return doctor.CheckPythonSyntax(ctx, unit, loader.Actions)
				},
			})
		},
	}
	return src.addFlags(cmd)
}
