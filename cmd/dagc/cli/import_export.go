package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
)

// This file contains the helpers shared by the import and export commands.

// readImport reads a file of entries, or stdin for "-".
func readImport[T any](cmd *cobra.Command, path string, parse func(string, []byte) (map[string]T, error)) (map[string]T, error) {
	var data []byte
	var err error
	if path == "-" {
		data, err = io.ReadAll(cmd.InOrStdin())
	} else {
		data, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, err
	}
	entries, err := parse(path, data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return entries, nil
}

// writePrivateFile writes data to path with mode 0600, even if the file already exists.
func writePrivateFile(path string, data []byte) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		if err := os.Chmod(path, 0o600); err != nil {
			return err
		}
	}
	return os.WriteFile(path, data, 0o600)
}
