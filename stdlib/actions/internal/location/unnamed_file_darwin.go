package location

import (
	"errors"
	"os"
)

// openUnnamedFile fails, because macOS has no O_TMPFILE.
func openUnnamedFile(string, os.FileMode) (*os.File, error) { return nil, errors.ErrUnsupported }

func linkUnnamedFile(*os.File, string) error { return errors.ErrUnsupported }
