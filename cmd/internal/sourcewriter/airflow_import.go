package sourcewriter

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// SaveImport writes files to outputDirectory. It writes none if one would overwrite a file in
// sourceDirectory, from which they were translated, or another existing file without force.
func SaveImport(files map[string]string, outputDirectory, sourceDirectory string, force bool) error {
	var names, existingPaths []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		target := filepath.Join(outputDirectory, name)
		if text, err := os.ReadFile(target); err == nil && string(text) == files[name] {
			continue
		}
		names = append(names, name)
		info, err := os.Stat(target)
		if err != nil {
			continue
		}
		if source, err := os.Stat(filepath.Join(sourceDirectory, name)); err == nil && os.SameFile(info, source) && !strings.HasSuffix(name, ".dag") {
			return fmt.Errorf("%s is among the files being imported; write to another directory", target)
		}
		existingPaths = append(existingPaths, target)
	}
	if len(existingPaths) > 0 && !force {
		return fmt.Errorf("the import stopped, since it would replace %s; --force allows that", strings.Join(existingPaths, ", "))
	}
	for _, name := range names {
		target := filepath.Join(outputDirectory, name)
		if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
			return err
		}
		if err := writeFile(target, []byte(files[name])); err != nil {
			return err
		}
	}
	return nil
}
