package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"dagc/runtime/bundle"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/timetable"
)

// defaultMaxActiveRuns is the limit of a dag that sets none.
const defaultMaxActiveRuns = 16

// dagLoader handles the requests that change dag records.
type dagLoader struct{ *shared }

// loadTx applies one request.Load in one transaction.
type loadTx struct {
	*shared
	tx    *store.Tx
	dir   string
	pools *poolLoader
	// isBundle is true if dir is a bundle, whose files are loaded together and declare each dag once.
	isBundle bool
	// changedDagIDs contains the dags whose records have changed, and conflictingPaths the files that declare another
	// file's dag or pool.
	changedDagIDs, conflictingPaths []string
}

func (dl *dagLoader) loadFiles(ctx context.Context, req request.Load) ([]string, error) {
	l := &loadTx{shared: dl.shared, dir: req.Dir}
	_, _, l.isBundle = bundle.ParseLocation(req.Dir)
	dl.partitionings = nil
	err := dl.commit(ctx, func(tx *store.Tx) error {
		l.tx = tx
		err := l.recordDeployment(ctx, &req)
		if err == nil {
			l.pools, err = newPoolLoader(ctx, tx, req.Files)
		}
		if err == nil && req.Present != nil {
			err = l.removeMissingFiles(ctx, req.Present)
		}
		for i := 0; i < len(req.Files) && err == nil; i++ {
			err = l.loadFile(ctx, &req.Files[i])
		}
		if err == nil {
			err = l.pools.savePools(tx)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for name := range l.pools.changedNames {
		applyPoolLimits(dl.loop, *l.pools.pools[name])
	}
	dl.areWatchersOutdated = dl.areWatchersOutdated || len(l.changedDagIDs) > 0
	dl.enqueueDags(&dl.dagsToPlan, l.changedDagIDs...)
	dl.publishChange(request.RunRef{})
	return l.conflictingPaths, nil
}

func (l *loadTx) removeMissingFiles(ctx context.Context, present []string) error {
	isPresent := make(map[string]bool, len(present))
	for _, path := range present {
		isPresent[path] = true
	}
	storedPaths, err := l.tx.ListFiles(ctx)
	storedPaths = append(storedPaths, l.pools.listFiles()...)
	for i := 0; i < len(storedPaths) && err == nil; i++ {
		if !isPresent[storedPaths[i]] {
			err = l.loadFile(ctx, &request.File{Path: storedPaths[i]})
		}
	}
	return err
}

func (l *loadTx) loadFile(ctx context.Context, file *request.File) error {
	storedDags, err := l.tx.ListDags(ctx, store.DagFilter{File: file.Path})
	if err != nil {
		return err
	}
	report := file.Error
	if file.Blank && (len(storedDags.Items) > 0 || slices.Contains(l.pools.listFiles(), file.Path)) {
		report = fmt.Sprintf("error: %s is empty\nhelp: its dags keep their last version; to remove them, delete the file\n", file.Path)
	}
	sizeReport, err := l.cfg.Store.ReportOversizedDags(ctx, l.tx, file.Dags, file.Sources)
	if err != nil {
		return err
	}
	report = cmp.Or(report, reportForeignPools(l.cfg.Policy, file), sizeReport)
	if report == "" && !l.isBundle {
		if report = l.pools.reportConflicts(file); report != "" {
			l.conflictingPaths = append(l.conflictingPaths, file.Path)
		}
	}
	if report == "" {
		l.pools.replaceDeclarations(file)
		if report, err = l.replaceDags(ctx, file, storedDags.Items); err != nil {
			return err
		}
	}
	if report != "" {
		firstLine, _, _ := strings.Cut(report, "\n")
		l.cfg.Log.Warn("import error", "file", file.Path, "error", firstLine)
	}
	return l.tx.SetImportError(file.Path, report, l.now())
}

// replaceDags replaces storedDags with the dags of file, and returns an error report for those that another file
// declares.
func (l *loadTx) replaceDags(ctx context.Context, file *request.File, storedDags []store.Dag) (string, error) {
	var report strings.Builder
	declared := map[string]bool{}
	for _, dag := range file.Dags {
		declared[dag.ID] = true
		record, err := l.tx.GetDag(ctx, dag.ID)
		if errors.Is(err, errcode.ErrNotFound) {
			record = &store.Dag{ID: dag.ID, Paused: dag.Paused, Stale: true}
		} else if err != nil {
			return "", err
		}
		if !l.isBundle && !record.Stale && record.File != file.Path {
			fmt.Fprintf(&report, "error[duplicate-dag]: the dag `%s` is declared in both %s and %s\n  --> %s\nhelp: the one in %[2]s stays in use; rename or remove one of them\n",
				dag.ID, record.File, file.Path, dag.Meta.Span)
		} else if record.Version != "" && !l.cfg.Policy.CanMoveDag(dag.ID, record.Team, file.Path) {
			fmt.Fprintf(&report, "error: the dag id `%s` has a history outside the team `%s`\n  --> %s\n"+
				"help: rename the dag, or have an admin add it to the team's `adopted_dags`\n",
				dag.ID, l.cfg.Policy.FindFileOwner(file.Path), dag.Meta.Span)
		} else if err := l.putDag(ctx, record, dag, file); err != nil {
			return "", err
		}
	}
	if report.Len() > 0 {
		l.conflictingPaths = append(l.conflictingPaths, file.Path)
	}
	for _, oldDag := range storedDags {
		if !declared[oldDag.ID] {
			oldDag.Stale = true
			l.cfg.Log.Info("dag removed", "dag", oldDag.ID, "file", oldDag.File)
			if err := l.saveRecord(&oldDag); err != nil {
				return "", err
			}
		}
	}
	return report.String(), nil
}

func (l *loadTx) putDag(ctx context.Context, record *store.Dag, dag *ir.Dag, file *request.File) error {
	now := l.now()
	dir := filepath.Dir(filepath.Join(l.dir, filepath.FromSlash(file.Path)))
	if err := l.tx.PutVersion(ctx, dag, file.Sources, now); err != nil {
		return err
	}
	delete(l.versions, dag.Hash) // Its spans may have moved.
	previous := *record
	if !previous.Stale && previous.Version == dag.Hash && previous.Dir == dir && previous.ResolvedDir == file.ResolvedDir {
		return nil
	}
	record.File = file.Path
	record.Dir = dir
	record.ResolvedDir = file.ResolvedDir
	record.Version = dag.Hash
	record.Loaded = now
	record.Stale = false
	record.Owner = dag.Owner
	record.Description = dag.Description
	record.Tags = dag.Tags
	record.Team = l.cfg.Policy.FindDagOwner(file.Path, dag.Tags)
	record.Schedule = dag.Schedule
	record.MaxActiveRuns = cmp.Or(dag.MaxActiveRuns, defaultMaxActiveRuns)
	if l.phase == phaseScheduling && !l.isBundle {
		l.cfg.Log.Info("dag loaded", "dag", dag.ID, "file", file.Path, "version", dag.Hash[:min(12, len(dag.Hash))])
	}
	if err := l.saveRecord(record); err != nil {
		return err
	}
	if previous.Version != dag.Hash {
		if err := l.tx.AddActivation(record, previous.Version); err != nil {
			return err
		}
	}
	if limits := listFreshnessLimits(dag); previous.Version != "" || len(limits) > 0 {
		if err := l.tx.SetFreshness(ctx, dag.ID, limits, now); err != nil {
			return err
		}
	}
	if err := l.requeuePendingPartitions(ctx, &previous, dag); err != nil {
		return err
	}
	links := listAssetLinks(dag)
	if previous.Version == "" && len(dag.Tags)+len(links) == 0 {
		return nil
	}
	return errors.Join(l.tx.SetTags(dag.ID, dag.Tags), l.tx.SetWatchers(dag.ID, dag.Assets), l.tx.SetAssetLinks(dag.ID, links, now))
}

func (l *loadTx) saveRecord(record *store.Dag) error {
	l.changedDagIDs = append(l.changedDagIDs, record.ID)
	if _, err := computeNextRun(record, l.now()); err != nil {
		return err
	}
	return l.tx.PutDag(record)
}

func listAssetLinks(dag *ir.Dag) (links []store.AssetLink) {
	if condition := dag.Schedule.Assets; condition != nil {
		for _, uri := range timetable.Assets(*condition) {
			links = append(links, store.AssetLink{URI: uri, Partitioning: dag.AssetPartitioning(uri)})
		}
	}
	for _, task := range dag.Tasks {
		for _, uri := range task.Outlets {
			links = append(links, store.AssetLink{URI: uri, Task: task.ID, Partitioning: dag.AssetPartitioning(uri)})
		}
	}
	return links
}

func (dl *dagLoader) pauseDags(ctx context.Context, req request.Pause) error {
	var batch writeBatch
	for _, id := range req.DagIDs {
		dag, err := dl.findDag(ctx, id)
		if err != nil {
			return err
		}
		dag.Paused = req.Paused
		if _, err := computeNextRun(dag, dl.now()); err != nil {
			return err
		}
		batch.add(func(tx *store.Tx) error { return tx.PutDag(dag) })
	}
	if err := dl.commit(ctx, batch...); err != nil {
		return err
	}
	dl.areWatchersOutdated = true
	for _, id := range req.DagIDs {
		dl.notifyChanged(request.RunRef{DagID: id})
	}
	return nil
}
