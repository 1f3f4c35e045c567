// Command bench times dagc and its installed competitors on generated workloads,
// and reports whether each target is met.
//
//	go run ./cmd/bench [-only REGEXP] [-runs N] [-scale FACTOR] [-dagc PATH] [-baseline PATH] [-postgres URI]
//		[-dir DIR] [-skip COMPETITOR,…] [-list] [-strict]
//
// It measures whole commands from start to exit, and servers from a request to its
// result, with dagc's defaults.
// The subjects of a workload run round-robin, so that machine
// noise affects them equally, and each result is the median of its runs.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// workload is one row of the benchmark.
type workload struct {
	name, title string
	// run generates its files in b.dir, measures, and reports through b.
	run func(b *bench) error
}

// listWorkloads returns all workloads. Each family of workloads has its own file.
func listWorkloads() []workload {
	return slices.Concat(
		listRunWorkloads(),
		listCheckWorkloads(),
		listScaleWorkloads(),
		listRemoteWorkloads(),
		listOperatorWorkloads(),
		listObjectStoreWorkloads(),
		listBulkWorkloads(),
		listServeWorkloads(),
		listSupervisorWorkloads(),
		listAssetWorkloads(),
		listPageWorkloads(),
		listEditWorkloads(),
		listThroughputWorkloads(),
	)
}

type options struct {
	dagcPath, baselinePath, dir, only, skip string
	postgresURI                             string
	scale                                   float64
	minRuns, copyMegabytes                  int
	list, strict                            bool
}

func main() {
	var o options
	flag.StringVar(&o.dagcPath, "dagc", "", "time this `binary`, instead of building one")
	flag.StringVar(&o.baselinePath, "baseline", "", "compare with this `binary`, instead of building commit "+baselineCommit)
	flag.StringVar(&o.postgresURI, "postgres", "", "create and drop databases on the PostgreSQL server at this `URI`")
	flag.Float64Var(&o.scale, "scale", 1, "multiply the size of the served, backfill, ticks, log and remote workloads by this `factor`")
	flag.StringVar(&o.dir, "dir", ".", "make the temporary files under this `directory`, whose disk is measured")
	flag.StringVar(&o.only, "only", "", "run the workloads whose names match this `regexp`")
	flag.StringVar(&o.skip, "skip", "", "skip these comma-separated `competitors`: baseline, make, task, luigi, airflow, rclone, temporal")
	flag.IntVar(&o.minRuns, "runs", 5, "time each command at least this many times")
	flag.IntVar(&o.copyMegabytes, "copy-size", 2000, "transfer a file of this many `megabytes` in the copy workload")
	flag.BoolVar(&o.list, "list", false, "list the workloads")
	flag.BoolVar(&o.strict, "strict", false, "exit with 1 if a target is missed")
	flag.Parse()
	if flag.NArg() > 0 || o.minRuns < 1 || o.copyMegabytes < 1 || o.scale <= 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.runBenchmark(ctx, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (o options) runBenchmark(ctx context.Context, out io.Writer) error {
	only, err := regexp.Compile(o.only)
	if err != nil {
		return err
	}
	selectedWorkloads := slices.DeleteFunc(listWorkloads(), func(w workload) bool { return !only.MatchString(w.name) })
	if len(selectedWorkloads) == 0 {
		return fmt.Errorf("no workload matches %q; see -list", o.only)
	}
	if o.list {
		for _, w := range selectedWorkloads {
			fmt.Fprintf(out, "%-22s %s\n", w.name, w.title)
		}
		return nil
	}
	b, err := o.newBench(ctx, out)
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.tempDir)
	var failures []error
	for _, w := range selectedWorkloads {
		fmt.Fprintf(out, "\n%s: %s\n", w.name, w.title)
		resetPeakRSS()
		b.dir = filepath.Join(b.tempDir, w.name)
		if err := errors.Join(os.Mkdir(b.dir, 0o700), w.run(b)); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			fmt.Fprintln(out, "  FAILED")
			failures = append(failures, fmt.Errorf("%s: %w", w.name, err))
		}
	}
	fmt.Fprintf(out, "\nTargets: %d met, %d missed, %d skipped\n", b.metCount, b.missedCount, b.skippedCount)
	if o.strict && b.missedCount > 0 {
		failures = append(failures, errors.New("a target is missed"))
	}
	return errors.Join(failures...)
}

// newBench creates the temporary directory, builds dagc and finds the competitors.
func (o options) newBench(ctx context.Context, out io.Writer) (*bench, error) {
	b := &bench{ctx: ctx, out: out, minRuns: o.minRuns, competitorPaths: findCompetitors(strings.Split(o.skip, ","))}
	b.copyMegabytes = o.copyMegabytes
	b.postgresURI = o.postgresURI
	b.scale = o.scale
	b.getBaselinePath = sync.OnceValues(func() (string, error) { return o.findBaseline(b.tempDir) })
	parent, err := filepath.Abs(o.dir)
	if err != nil {
		return nil, err
	}
	if b.tempDir, err = os.MkdirTemp(parent, ".bench-"); err != nil {
		return nil, err
	}
	if b.dagcPath, err = o.buildDagc(b.tempDir); err != nil {
		return nil, errors.Join(err, os.RemoveAll(b.tempDir))
	}
	fmt.Fprintf(out, "%s/%s, %d cores; competitors: %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(),
		cmp.Or(strings.Join(slices.Sorted(maps.Keys(b.competitorPaths)), ", "), "none"))
	return b, nil
}

func (o options) buildDagc(root string) (string, error) {
	if o.dagcPath != "" {
		return filepath.Abs(o.dagcPath)
	}
	path := filepath.Join(root, "dagc")
	return path, buildProgram(".", "dagc/cmd/dagc", path)
}

func (o options) findBaseline(tempDir string) (string, error) {
	switch {
	case slices.Contains(strings.Split(o.skip, ","), "baseline"):
		return "", nil
	case o.baselinePath != "":
		return filepath.Abs(o.baselinePath)
	default:
		return buildBaseline(tempDir)
	}
}
