package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"dagc/spec/ir"
)

//go:embed starter.dag
var starterSource string

func newInitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a starter pipeline",
		Long:  "Write a starter pipeline to FILE, or to hello.dag in a directory. The dag is named after the file.",
		RunE: func(_ *cobra.Command, args []string) error {
			path := strings.Join(args, "")
			if info, err := os.Stat(path); path == "" || strings.HasSuffix(path, "/") || err == nil && info.IsDir() {
				path = filepath.Join(path, "hello")
			}
			path = strings.TrimSuffix(path, ".dag")
			name := ir.QuoteName(filepath.Base(path))
			path += ".dag"
			if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
				return err
			}
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s already exists; give another name", path)
			} else if err != nil {
				return err
			}
			_, err = file.WriteString(strings.NewReplacer("dag hello ", "dag "+name+" ", "for hello ", "for "+name+" ").Replace(starterSource))
			if err := errors.Join(err, file.Close()); err != nil {
				return err
			}
			fmt.Printf("Wrote %s. Run it with: %s\n", path, formatCommandLine("run", path))
			return nil
		},
	}
}
