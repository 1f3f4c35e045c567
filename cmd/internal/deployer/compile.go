package deployer

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dagc/cmd/internal/dagwatcher"
	"dagc/compiler"
	"dagc/compiler/irdiff"
	"dagc/lang/diag"
	"dagc/runtime/bundle"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// withTemporaryDir calls use with an empty directory, and then removes the directory.
func (d *Deployer) withTemporaryDir(use func(dir string) error) error {
	if err := os.MkdirAll(d.TemporaryDir, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(d.TemporaryDir, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return use(dir)
}

// withExtractedArchive calls use with a temporary directory that contains the files of data, and with their hash.
func (d *Deployer) withExtractedArchive(data []byte, use func(dir, hash string) error) error {
	return d.withTemporaryDir(func(dir string) error {
		hash, err := bundle.Extract(bytes.NewReader(data), dir)
		if err != nil {
			return err
		}
		// The root of a checkout is as far up as the compiler reads, and as far as ignore files apply.
		if err := os.Mkdir(filepath.Join(dir, ".git"), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		return use(dir, hash)
	})
}

// prepareUpload repacks an uploaded archive, so that its hash does not depend on the program that wrote it. If that
// changes nothing, as after `dagc deploy`, it also compiles the files, which saves their second extraction.
func (d *Deployer) prepareUpload(req request.Deploy) (*candidate, error) {
	change := &candidate{deployment: store.Deployment{Commit: req.Commit}}
	return change, d.withExtractedArchive(req.Archive, func(dir, hash string) (err error) {
		change.archive, err = bundle.Pack(dir, bundle.GitIgnoreFile, bundle.DagcIgnoreFile)
		if err == nil && change.archive.Hash == hash {
			change.compiled, err = d.compileDirectory(dir)
		}
		return err
	})
}

func (d *Deployer) compileArchive(archive *bundle.Archive) (compiled *compiler.Result, err error) {
	err = d.withExtractedArchive(archive.Data, func(dir, _ string) (err error) {
		compiled, err = d.compileDirectory(dir)
		return err
	})
	return compiled, err
}

// compileDirectory compiles the .dag files in dir. The paths in the result are relative to dir.
func (d *Deployer) compileDirectory(dir string) (*compiler.Result, error) {
	files, _, err := compiler.Walk(dir)
	for i := range files {
		files[i].Path = strings.TrimPrefix(files[i].Abs, dir+"/")
	}
	return compiler.Link(compiler.CompileEach(files, d.Loader.Options())), err
}

func buildLoad(archive *bundle.Archive, compiled *compiler.Result) request.Load {
	load := request.Load{Dir: bundle.FormatLocation(archive.Hash), Present: []string{}, IsFromDagSource: true}
	for _, unit := range compiled.Units {
		file := dagwatcher.BuildFileRecord(unit.Path, unit)
		file.Blank = false // A bundle has no partially written file.
		load.Files = append(load.Files, file)
		load.Present = append(load.Present, file.Path)
	}
	return load
}

func formatDiagnostics(compiled *compiler.Result) string {
	var text strings.Builder
	_ = diag.WriteText(&text, compiled.Diagnostics, false) // Writing to a strings.Builder cannot fail.
	return text.String()
}

// checkCandidate returns an errcode.ErrInvalid if change must not become live.
func (d *Deployer) checkCandidate(ctx context.Context, change *candidate, load request.Load) error {
	compiled := change.compiled
	switch {
	case len(compiled.Units) == 0:
		return errcode.New(errcode.ErrInvalid, "the bundle has no .dag file")
	case compiled.Diagnostics.HasErrors():
		return errcode.New(errcode.ErrInvalid, "the bundle does not compile:\n%s", strings.TrimSpace(formatDiagnostics(compiled)))
	case change.deployment.IsRollback:
		return nil // The remaining checks passed when it was deployed.
	}
	if err := d.checkDefines(compiled); err != nil {
		return errcode.New(errcode.ErrInvalid, "the server has %v", err)
	}
	return d.checkDataPaths(ctx, listDags(load))
}

// checkDefines rejects a --define that no file declares, since a dag would run with a default instead.
func (d *Deployer) checkDefines(compiled *compiler.Result) error {
	declared := map[string]bool{}
	for _, unit := range compiled.Units {
		for _, name := range unit.Defines {
			declared[name] = true
		}
	}
	return d.Loader.CheckDefines(declared)
}

func listDags(load request.Load) (dags []*ir.Dag) {
	for _, file := range load.Files {
		dags = append(dags, file.Dags...)
	}
	return dags
}

// diffAgainstLive returns the text of `dagc diff` from the store's dags to those of load.
func (d *Deployer) diffAgainstLive(ctx context.Context, load request.Load) (string, error) {
	records, err := d.getStore().ListDags(ctx, store.DagFilter{})
	if err != nil {
		return "", err
	}
	before, after := &ir.Program{}, &ir.Program{Dags: listDags(load)}
	slices.SortFunc(after.Dags, func(a, b *ir.Dag) int { return strings.Compare(a.ID, b.ID) })
	for _, record := range records.Items {
		dag, err := d.getStore().GetVersion(ctx, record.Version)
		if err != nil {
			return "", err
		}
		before.Dags = append(before.Dags, dag)
	}
	differences, err := irdiff.Programs(before, after, time.Now())
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = irdiff.WriteText(&text, differences, func(_ irdiff.Change, line string) string { return line })
	return text.String(), err
}
