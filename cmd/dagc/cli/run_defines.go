package cli

import (
	"context"
	"maps"
	"slices"

	"dagc/runtime/service"
	"dagc/spec/ir"
)

// compileForResume is compile with the defines of the run to resume, except those that the command line sets.
//
// Identifying that run takes the compiled dag's id and schedule, and compiling may take the run's defines. So it
// first compiles with the defines of the latest resumable run, and again if the flags select a run with others.
func (f *runFlags) compileForResume(ctx context.Context, svc *service.Service, path string) (*ir.Program, error) {
	commandLineLoader, err := f.source.newLoader()
	if err != nil {
		return nil, err
	}
	latest, err := svc.FindLatestResumable(ctx, path, f.source.dagID)
	if err != nil {
		return nil, err
	}
	program, err := f.compileWithDefinesOf(latest, path)
	if err != nil {
		return nil, err
	}
	run, err := svc.FindResumable(ctx, f.request)
	if err != nil || run == nil { // Resuming reports that there is no run.
		return program, err
	}
	if !maps.Equal(run.Defines, f.source.inheritedDefines) {
		if program, err = f.compileWithDefinesOf(run, path); err != nil {
			return nil, err
		}
	}
	if err := commandLineLoader.CheckDefines(f.source.declaredDefines); err != nil {
		return nil, wrapLoadError(err)
	}
	return program, f.checkUnrecordedDefines(run)
}

// compileWithDefinesOf is compile with the defines of run, which may be nil, as defaults.
func (f *runFlags) compileWithDefinesOf(run *service.Run, path string) (*ir.Program, error) {
	f.source.declaredDefines = map[string]bool{}
	if run != nil {
		f.source.inheritedDefines = run.Defines
	}
	return f.compile(path)
}

// checkUnrecordedDefines requires every define on the command line if run has no record of its own,
// as with a run of dagc 0.1, unless the dag's hash shows that they are the same.
func (f *runFlags) checkUnrecordedDefines(run *service.Run) error {
	if run.Defines != nil || run.Version == f.request.Dag.Hash {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(f.source.declaredDefines)) {
		if _, isSet := f.request.Defines[name]; !isSet {
			return newUsageError("run %s has no record of its defines, and the dag differs from the one that it ran; give --define %s=VALUE",
				run.RunID, name)
		}
	}
	return nil
}
