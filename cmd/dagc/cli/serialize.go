package cli

import (
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/atomicfile"
	"dagc/spec/ir"
)

func newSerializeCommand() *cobra.Command {
	var src sourceFlags
	var output string
	cmd := &cobra.Command{
		Use:   "serialize PATH",
		Short: "Compile .dag files to JSON that runs without them",
		Long: `Compile a file or a directory to JSON that runs without the source.

The same files and defines always give the same bytes. Each dag has a hash that
comments and layout do not change.`,
		Example: `  dagc serialize sales.dag -o sales.json
  dagc run sales.json`,
		RunE: func(_ *cobra.Command, args []string) error {
			if filepath.Ext(output) == ".dag" {
				return newUsageError("-o %s would overwrite a source file; give a name that ends in .json", output)
			}
			program, err := src.loadProgram(args[0])
			if err != nil {
				return err
			}
			if output == "" || output == "-" {
				return ir.Encode(os.Stdout, program)
			}
			inputInfo, _ := os.Stat(args[0])
			if outputInfo, err := os.Stat(output); err == nil && os.SameFile(inputInfo, outputInfo) {
				return newUsageError("-o %s would overwrite the file that is being read", output)
			}
			return atomicfile.Write(output, func(w io.Writer) error { return ir.Encode(w, program) })
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to this `FILE` instead of standard output")
	return src.addFlags(cmd)
}
