package objectstore

import (
	"fmt"
	"os"

	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/location"
	"dagc/stdlib/s3"
)

// rejectLocalDirectory returns an error if glob has no wildcard and names a local directory.
func rejectLocalDirectory(try *action.Try, glob location.Glob) error {
	path, pattern := glob.Split()
	if pattern != "" || s3.IsURL(path) {
		return nil
	}
	if info, err := os.Stat(try.Path(path)); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a directory; for every file in it, write %s/**", path, glob)
	}
	return nil
}
