package main

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"time"

	"dagc/runtime/home"
)

// storeKind is the database of a server.
type storeKind string

const (
	sqliteStore   storeKind = "SQLite"
	postgresStore storeKind = "PostgreSQL"
)

// scratchServer is a server with a new state directory and database, which serves one measurement.
type scratchServer struct {
	*serverProcess
	*apiClient
	// bench has the server's binary and directory.
	bench *bench
	// database is nil on SQLite.
	database *scratchDatabase
	// workerID is the process ID of a remote worker, or zero.
	workerID int
}

// measureFunc applies a workload to s.
type measureFunc func(s *scratchServer) (sample, error)

// serverWorkload is a measurement that gets a new server each time.
type serverWorkload struct {
	// label, if not empty, replaces the store in the names of the subjects.
	label         string
	unitCount     int
	generateFiles func() map[string]string
	serveFlags    []string
	measure       measureFunc
}

// newServerSubjects returns w on dagc and on the baseline. The latter is nil if there is no baseline.
func (b *bench) newServerSubjects(kind storeKind, w serverWorkload) (dagc, baseline *subject, _ error) {
	newSubject := func(name, binaryPath string) *subject {
		return &subject{
			name: name + " " + cmp.Or(w.label, "on "+string(kind)), unitCount: w.unitCount, skipWarmUp: true,
			measureSample: func() (sample, error) { return b.measureOnNewServer(binaryPath, kind, w) },
		}
	}
	baselinePath, err := b.getBaselinePath()
	if baselinePath != "" {
		baseline = newSubject("baseline", baselinePath)
	}
	return newSubject("dagc", b.dagcPath), baseline, err
}

func (b *bench) measureOnNewServer(binaryPath string, kind storeKind, w serverWorkload) (_ sample, err error) {
	s := &scratchServer{bench: new(*b)}
	s.bench.dagcPath = binaryPath
	s.bench.dir = filepath.Join(b.dir, "server")
	defer func() { err = errors.Join(err, os.RemoveAll(s.bench.dir)) }()
	flags := w.serveFlags
	if kind == postgresStore {
		if s.database, err = createDatabase(b.ctx, b.postgresURI); err != nil {
			return sample{}, err
		}
		defer func() { err = errors.Join(err, s.database.drop()) }()
		flags = append([]string{"--db", s.database.uri}, flags...)
	}
	if s.serverProcess, err = s.bench.startServer(w.generateFiles(), flags...); err != nil {
		return sample{}, err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	session, err := logIn(s.serverProcess.url, home.Home{Dir: filepath.Join(s.bench.dir, ".dagc")})
	if err != nil {
		return sample{}, err
	}
	s.apiClient = newAPIClient(b.ctx, s.serverProcess.url, session.token)
	defer s.client.CloseIdleConnections()
	return w.measure(s)
}

func (s *scratchServer) readCPUTimes() sample {
	usage := sample{cpu: readTreeCPUTime(s.Process.Pid)}
	if s.workerID != 0 {
		usage.cpu += readTreeCPUTime(s.workerID)
	}
	if s.database != nil {
		usage.databaseCPU = s.database.readCPUTime()
	}
	return usage
}

// measureRuns measures from the call of createRuns until all of runs have succeeded.
func (s *scratchServer) measureRuns(runs runSet, createRuns func() error) (sample, error) {
	before := s.readCPUTimes()
	start := time.Now()
	if err := createRuns(); err != nil {
		return sample{}, err
	}
	createdAt := time.Now()
	unfinishedAt, err := s.waitUntilSucceeded(runs)
	if err != nil {
		return sample{}, err
	}
	after := s.readCPUTimes()
	// The recorded end is independent of the poll interval, but precedes its commit.
	endedAt, err := s.getLastEndTime(runs)
	return sample{
		wall: max(endedAt.Sub(start), unfinishedAt.Sub(start), createdAt.Sub(start)),
		cpu:  after.cpu - before.cpu, databaseCPU: after.databaseCPU - before.databaseCPU,
	}, err
}

// warmUpDag makes a server start its supervisor, and open its database connections.
const warmUpDag = "dag warm_up { @task t { bash = \"true\" } }\n"

// measureTriggeredRuns triggers the dag bench runCount times, after a run of warmUpDag.
func (s *scratchServer) measureTriggeredRuns(runCount int) (sample, error) {
	measure := func(dagID string, count int) (sample, error) {
		runs := runSet{dagID: dagID, runType: "manual", count: count}
		return s.measureRuns(runs, func() error { return s.triggerRuns(dagID, count) })
	}
	if _, err := measure("warm_up", 1); err != nil {
		return sample{}, err
	}
	return measure("bench", runCount)
}
