package home

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

// DataDirVariable is the environment variable that sets Home.DataDir.
const DataDirVariable = "DAGC_DATA_DIR"

// GetBundleDir returns the directory in which this machine caches bundles.
func (h Home) GetBundleDir() string { return cmp.Or(h.BundleDir, h.Path("bundles")) }

// GetDataDir returns the directory that contains each `run_dir` and `dag_dir`.
func (h Home) GetDataDir() string { return cmp.Or(h.DataDir, h.Path("data")) }

// ReadDirectoryVariables sets BundleDir and DataDir from the environment.
func (h *Home) ReadDirectoryVariables() error {
	for variable, field := range map[string]*string{"DAGC_BUNDLE_DIR": &h.BundleDir, DataDirVariable: &h.DataDir} {
		*field = os.Getenv(variable)
		if *field != "" && !filepath.IsAbs(*field) {
			return fmt.Errorf("%s is %q; expected an absolute path", variable, *field)
		}
	}
	return nil
}
