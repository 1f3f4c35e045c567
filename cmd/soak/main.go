// Command soak runs a real `dagc serve` under constant load, and verifies the resulting state.
//
//	go run ./cmd/soak -dagc PATH [-for 20m] [-kill 10s] [-postgres DIRECTORY | -mysql PROGRAM] [-seed N] [-dir DIRECTORY]
//
// It checks that no tick, run, asset event or line of a log was lost or duplicated, that no task failed or ran
// twice unless it is written to, that no run mixed two deploys, and that every run ended.
// Its inputs are a journal that the tasks write, the API responses,
// and the final database. Without -kill it also checks that memory, goroutines and file descriptors did not
// grow. On a violation it exits with status 1 and keeps its directory.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"dagc/runtime/bundle"
	"dagc/runtime/home"
)

//go:embed load.dag
var loadDag []byte

// waitTimeout bounds the wait for the last runs to end.
const waitTimeout = 2 * time.Minute

type options struct {
	dagc, dir                 string
	postgresDir, mysqlProgram string
	duration, killInterval    time.Duration
	seed                      uint64
}

func main() {
	var o options
	flag.StringVar(&o.dagc, "dagc", "dagc", "soak this `binary`")
	flag.StringVar(&o.dir, "dir", "", "work in a new directory under this `directory`")
	flag.DurationVar(&o.duration, "for", 20*time.Minute, "generate load for this `duration`")
	flag.DurationVar(&o.killInterval, "kill", 0, "send the server SIGKILL or SIGTERM, deploy, or restart the database, at random and about this often")
	flag.StringVar(&o.postgresDir, "postgres", "", "use PostgreSQL instead of SQLite, with initdb and pg_ctl in this `directory`")
	flag.StringVar(&o.mysqlProgram, "mysql", "", "use MySQL or MariaDB instead of SQLite, with this mysqld or mariadbd `program`")
	flag.Uint64Var(&o.seed, "seed", 1, "seed the faults")
	flag.Parse()
	if flag.NArg() > 0 || o.duration < time.Second || o.killInterval < 0 || o.postgresDir != "" && o.mysqlProgram != "" {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func (o options) run(ctx context.Context, out io.Writer) error {
	dir, err := os.MkdirTemp(o.dir, "soak")
	if err != nil {
		return err
	}
	e, err := o.runSoak(ctx, dir)
	if err == nil {
		e.writeSummary(out)
		err = errors.Join(e.findViolations()...)
	}
	if err != nil {
		return fmt.Errorf("%w\nthe state, the journal and the server's log are in %s", err, dir)
	}
	fmt.Fprintln(out, "no violations")
	return os.RemoveAll(dir)
}

// runSoak runs the load in dir, waits for the last runs to end, and returns the observed state.
func (o options) runSoak(ctx context.Context, dir string) (*observedState, error) {
	database, err := o.startDatabase(dir)
	if err != nil {
		return nil, err
	}
	if database != nil {
		defer database.stop(true) //nolint:errcheck // It may be stopped already.
	}
	first := time.Now().UTC().Truncate(time.Second)
	e := &observedState{firstTick: first, lastTick: first.Add(o.duration).Truncate(time.Second)}
	s, err := o.prepareServer(dir, e)
	if err != nil {
		return nil, err
	}
	e.faultCounts = map[string]int{}
	injector := &faultInjector{server: s, interval: o.killInterval, random: rand.New(rand.NewPCG(o.seed, 0)), counts: e.faultCounts}
	driver, source := "sqlite", filepath.Join(dir, "state", "state.db")
	if database != nil {
		injector.database = database
		s.databaseURL = database.getURL()
		driver, source = database.getDataSource()
	}
	defer bundle.RemoveTree(filepath.Join(dir, "state", "bundles")) //nolint:errcheck // The caller reports what it cannot remove.
	defer s.stopAll()
	if err := s.start(ctx); err != nil {
		return nil, err
	}
	if err := injector.deployRelease(ctx); err != nil {
		return nil, err
	}
	c := &client{server: s, observedState: e, isKillEnabled: o.killInterval > 0}
	if err := c.setUp(ctx); err != nil {
		return nil, err
	}
	loadResult := make(chan error, 1)
	loadCtx, stop := context.WithCancel(ctx)
	defer stop()
	go func() { loadResult <- c.generateLoad(loadCtx) }()
	if err := injector.injectFaults(ctx, e.lastTick); err != nil {
		return nil, err
	}
	if err := <-loadResult; err != nil {
		return nil, err
	}
	if err := errors.Join(c.waitUntilIdle(ctx), s.stop()); err != nil {
		return nil, err
	}
	state := home.Home{Dir: filepath.Join(dir, "state"), Database: s.databaseURL}
	return e, errors.Join(e.readJournal(filepath.Join(dir, "journal")), e.readStore(ctx, driver, source), e.readLogs(ctx, state))
}

func (o options) prepareServer(dir string, e *observedState) (*server, error) {
	binary, err := exec.LookPath(o.dagc)
	if err != nil {
		return nil, fmt.Errorf("%w; name the binary with -dagc", err)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	s := &server{dir: dir, args: []string{
		"serve", "--addr=127.0.0.1:0", "--no-drain",
		"--define=first=" + e.firstTick.Format(time.RFC3339), "--define=last=" + e.lastTick.Format(time.RFC3339),
	}}
	s.binary, err = filepath.Abs(binary)
	return s, errors.Join(err,
		os.Mkdir(filepath.Join(dir, "dags"), 0o700), os.Mkdir(filepath.Join(dir, "flags"), 0o700))
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
