package process

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"dagc/stdlib/action"
)

// startupPrefixes match the environment entries that take effect before a server can observe reads: those of the
// dynamic loader, the C library, the interpreter and version managers' shims.
var startupPrefixes = []string{
	"PATH=", "PWD=", "HOME=", "TZ=", "LANG=", "LC_", "LD_", "MALLOC_", "GLIBC_", "PYTHON",
	"VIRTUAL_ENV=", "PYENV_", "ASDF_", "MISE_", "CONDA_", "UV_",
}

// minNativeNameLength is the length below which a name occurs in any library by chance.
const minNativeNameLength = 4

// forkEnv divides a try's environment between its fork server and the forked process.
type forkEnv struct {
	// inheritedEntries are common to all tries.
	inheritedEntries []string
	// serverValues are the try's own variables that the server needs, and tryValues the others, by name.
	serverValues, tryValues map[string]string
}

// splitEnv returns the division of env in which the server has only the entries that are also in baseEnv.
func splitEnv(env, baseEnv []string) *forkEnv {
	split := &forkEnv{serverValues: map[string]string{}, tryValues: map[string]string{}}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if slices.Contains(baseEnv, entry) {
			split.inheritedEntries = append(split.inheritedEntries, entry)
			delete(split.tryValues, name)
		} else {
			split.tryValues[name] = value
		}
	}
	return split
}

// moveToServer moves the variables that satisfy isNeeded to the server, and returns their names.
func (e *forkEnv) moveToServer(isNeeded func(name, value string) bool) (movedNames []string) {
	for _, name := range slices.Sorted(maps.Keys(e.tryValues)) {
		if name != action.OutputVariable && name != action.TryVariable && isNeeded(name, e.tryValues[name]) {
			e.serverValues[name] = e.tryValues[name]
			delete(e.tryValues, name)
			movedNames = append(movedNames, name)
		}
	}
	return movedNames
}

// listServerEntries returns the server's environment. A forked process overwrites the placeholder for its token.
func (e *forkEnv) listServerEntries() []string {
	placeholder := action.TryVariable + "=" + strings.Repeat("0", len(e.tryValues[action.TryVariable]))
	return slices.Concat(e.inheritedEntries, formatEntries(e.serverValues), []string{placeholder})
}

func formatEntries(values map[string]string) (entries []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		entries = append(entries, name+"="+values[name])
	}
	return entries
}

// mayReadNatively reports whether the server's native code may read the variable name. Calls of getenv cannot be
// observed, so it searches the executable and the libraries for the name. No library reads dagc's own variables.
func (s *forkServer) mayReadNatively(name string) bool {
	if len(name) < minNativeNameLength || strings.HasPrefix(name, "DAGC_") {
		return false
	}
	if isFound, isCached := s.nativeReads.Load(name); isCached {
		return isFound.(bool)
	}
	pattern := []byte(name)
	if !strings.Contains(name, "_") {
		pattern = []byte("\x00" + name + "\x00") // A single word must be a whole C string.
	}
	isFound := slices.ContainsFunc(s.report.NativeFiles, func(path string) bool { return fileContains(path, pattern) })
	s.nativeReads.Store(name, isFound)
	return isFound
}

// fileContains reports whether the file at path contains pattern. It returns true for an unreadable file.
func fileContains(path string, pattern []byte) bool {
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	buffer := make([]byte, 256<<10+len(pattern))
	for offset := int64(0); ; offset += int64(len(buffer) - len(pattern)) {
		byteCount, err := file.ReadAt(buffer, offset)
		if bytes.Contains(buffer[:byteCount], pattern) {
			return true
		}
		if err != nil {
			return !errors.Is(err, io.EOF)
		}
	}
}
