package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/home"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/partition"
)

// Each pipeline has two hourly assets: raw, whose events are posted, and clean, which a dag builds from raw.
const (
	pipelineCount = 50
	hoursPerYear  = 365 * 24
	eventsPerRun  = 48
)

func listAssetWorkloads() []workload {
	return []workload{{"assets", "`assets status` and an event's cost, with 100 assets and a year of hourly partitions", benchmarkAssets}}
}

// generatePipelines returns the source of pipelineCount pipelines with a history, and of one more without.
func generatePipelines() map[string]string {
	var source strings.Builder
	for i := range pipelineCount + 1 {
		fmt.Fprintf(&source, `asset raw%d = "s3://lake/raw%[1]d" { partition = "hourly" }
asset clean%[1]d = "s3://lake/clean%[1]d" { partition = "hourly"; freshness = 2h }
dag clean%[1]d {
  schedule = raw%[1]d
  @task build { outlets = [clean%[1]d] }
}
`, i)
	}
	return map[string]string{"dags/pipelines.dag": source.String()}
}

func benchmarkAssets(b *bench) (err error) {
	const statusLimit = 100 * time.Millisecond
	s, err := b.startServer(generatePipelines())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	state := home.Home{Dir: filepath.Join(b.dir, ".dagc")}
	svc, err := service.Open(b.ctx, state)
	if err != nil {
		return err
	}
	defer svc.Close()
	scheme, err := partition.NewScheme(&ir.Partitioning{Period: ir.Hourly, Timezone: "UTC"})
	if err != nil {
		return err
	}
	end := time.Now().UTC().Truncate(time.Hour)
	hours, err := scheme.Select(end.Add(-hoursPerYear*time.Hour), end, nil, hoursPerYear)
	if err != nil {
		return err
	}
	withoutHistory := b.newEventSubject("an empty database", s, svc, pipelineCount, hours)
	if err := b.measureSubjects("run", withoutHistory); err != nil {
		return err
	}
	if err := b.writePartitionHistory(state, hours); err != nil {
		return err
	}
	for _, args := range [][]string{{"raw0"}, {"clean0"}, {"clean0", "--limit=0"}} {
		status := b.newDagcSubject(hoursPerYear, nil, append([]string{"assets", "status"}, args...)...)
		status.name = "status " + strings.Join(args, " ")
		if err := b.measureSubjects("partition", status); err != nil {
			return err
		}
		b.checkMaxRatio(1, formatMilliseconds(statusLimit), status.wall, statusLimit)
	}
	withHistory := b.newEventSubject("a year of partitions", s, svc, 0, hours)
	if err := b.measureSubjects("run", withHistory); err != nil {
		return err
	}
	b.checkMaxRatio(1.5, "the server's CPU time for an event in an empty database", withHistory.wall, withoutHistory.wall)
	return nil
}

// newEventSubject measures the CPU time that s needs for an event of a pipeline's raw asset and for the run that it starts.
func (b *bench) newEventSubject(name string, s *serverProcess, svc *service.Service, pipeline int, hours []partition.Partition) *subject {
	c := b.newDagcSubject(eventsPerRun, nil)
	c.name = name
	c.measure = func() (time.Duration, error) {
		output := store.EventFilter{URI: fmt.Sprint("s3://lake/clean", pipeline), OmitOutputs: true, Limit: 1}
		before, err := svc.Assets().ListEvents(b.ctx, output)
		cpuBefore := s.readCPUTime()
		for i := 0; i < eventsPerRun && err == nil; i++ {
			_, err = request.Do(b.ctx, svc, "bench", request.PostEvent{URI: fmt.Sprint("s3://lake/raw", pipeline), Partition: hours[i].Name})
		}
		for after := before; err == nil && after.Total < before.Total+eventsPerRun; {
			b.sleep(20 * time.Millisecond)
			after, err = svc.Assets().ListEvents(b.ctx, output)
		}
		return s.readCPUTime() - cpuBefore, err
	}
	return c
}

// writePartitionHistory records each of hours as a partition of every asset. Only the first pipeline, which is the one
// that is measured, also gets its events and runs.
func (b *bench) writePartitionHistory(state home.Home, hours []partition.Partition) (err error) {
	s, err := state.OpenStore(b.ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	for i := range pipelineCount {
		dag, err := s.GetDag(b.ctx, fmt.Sprint("clean", i))
		if err != nil {
			return err
		}
		writePartition := writePresentPartition
		if i == 0 {
			writePartition = b.writeBuiltPartition
		}
		err = s.Write(b.ctx, func(tx *store.Tx) (err error) {
			for j := 0; j < len(hours) && err == nil; j++ {
				err = writePartition(tx, dag, hours[j])
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func writePresentPartition(tx *store.Tx, dag *store.Dag, hour partition.Partition) error {
	return errors.Join(
		tx.PutAssetPartition(&store.Event{URI: dag.Schedule.Assets.URI, At: hour.End, Partition: hour.Name}, hour.Start),
		tx.PutAssetPartition(&store.Event{URI: "s3://lake/" + dag.ID, At: hour.End, Partition: hour.Name}, hour.Start))
}

func (b *bench) writeBuiltPartition(tx *store.Tx, dag *store.Dag, hour partition.Partition) error {
	input := &store.Event{URI: dag.Schedule.Assets.URI, At: hour.End, Partition: hour.Name, MapIndex: engine.Unmapped}
	output := &store.Event{URI: "s3://lake/" + dag.ID, At: hour.End, Partition: hour.Name, MapIndex: engine.Unmapped, DagID: dag.ID}
	for _, event := range []*store.Event{input, output} {
		if _, err := tx.AddEvent(b.ctx, event); err != nil {
			return err
		}
		if err := tx.PutAssetPartition(event, hour.Start); err != nil {
			return err
		}
	}
	status := engine.Status{State: engine.RunSuccess, Done: true, Round: 1, Started: hour.End, Ended: hour.End}
	run := &store.Run{
		DagID: dag.ID, RunID: hour.Name, Type: store.AssetRun, Version: dag.Version, Dir: dag.Dir, Timezone: "UTC",
		Partition: hour.Name, LogicalDate: hour.Start, RunAfter: hour.End, Created: hour.End, Status: status,
	}
	if err := tx.CreateRun(b.ctx, run); err != nil {
		return err
	}
	return errors.Join(tx.SetStatus(run.ID, status), tx.DeleteDelivery(dag.ID, input.ID), tx.PutDagPartition(store.DagPartition{
		DagID: dag.ID, Name: hour.Name, Start: hour.Start, State: store.PartitionStarted, Run: run.ID, InputEvent: input.ID,
	}))
}
