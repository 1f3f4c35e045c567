package testenv

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing/fstest"
)

// WriteWheel writes to dir the wheel of a Python package that consists of the module name, with the code source.
// The package also has the console script name, which calls the module's function main.
func WriteWheel(dir, name, version, source string) error {
	metadataDir := name + "-" + version + ".dist-info/"
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	err := writer.AddFS(fstest.MapFS{
		name + ".py":                     {Data: []byte(source), Mode: 0o644},
		metadataDir + "METADATA":         {Data: fmt.Appendf(nil, "Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version)},
		metadataDir + "WHEEL":            {Data: []byte("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")},
		metadataDir + "entry_points.txt": {Data: fmt.Appendf(nil, "[console_scripts]\n%s = %[1]s:main\n", name)},
		metadataDir + "RECORD":           {Data: fmt.Appendf(nil, "%s.py,,\n%sMETADATA,,\n%[2]sWHEEL,,\n%[2]sentry_points.txt,,\n%[2]sRECORD,,\n", name, metadataDir)},
	})
	if err != nil {
		return err
	}
	if err := writer.Close(); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name+"-"+version+"-py3-none-any.whl"), archive.Bytes(), 0o644)
}
