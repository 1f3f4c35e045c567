package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// deployRelease deploys load.dag with the next release number, both in its inline code and in a script.
func (f *faultInjector) deployRelease(ctx context.Context) error {
	f.releaseCount++
	dir := filepath.Join(f.server.dir, "dags")
	source := bytes.Replace(loadDag, []byte("let release = 0"), fmt.Appendf(nil, "let release = %d", f.releaseCount), 1)
	script := fmt.Appendf(nil, "#!/bin/sh\necho %d\n", f.releaseCount)
	err := errors.Join(
		os.WriteFile(filepath.Join(dir, "load.dag"), source, 0o600),
		os.WriteFile(filepath.Join(dir, "release.sh"), script, 0o700))
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); ; {
		output, err := f.server.newCommand("deploy", "dags").CombinedOutput()
		if err == nil {
			return nil
		}
		// After a restart of the database, the server may be losing its lease or regaining it.
		if f.database == nil || time.Now().After(deadline) || !sleep(ctx, time.Second) {
			return fmt.Errorf("dagc deploy: %w: %s", err, output)
		}
	}
}

// checkReleases expects the inline code and the script of every try of a run to be from one release.
func (v *checker) checkReleases() {
	releaseByRun := map[instance]string{}
	for _, entry := range v.journal {
		if entry.kind != "release" {
			continue
		}
		key := instance{Dag: entry.Dag, Run: entry.Run}
		if release, isSeen := releaseByRun[key]; isSeen && release != entry.Task {
			v.addViolationf("the run %s %s mixed the releases %s and %s", entry.Dag, entry.Run, release, entry.Task)
		}
		releaseByRun[key] = entry.Task
	}
}
