package process

// DisableDumps does nothing: macOS shows a process's environment to its owner in any case.
func DisableDumps() error { return nil }
