package controller

import (
	"context"
	"slices"
	"time"

	"dagc/runtime/errcode"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/partition"
	"dagc/stdlib/timetable"
)

// lineage reads the producers and consumers of assets for one request, each once.
type lineage struct {
	*shared
	dags  map[string]*lineageDag
	links map[string][]store.AssetLink
}

// lineageDag is the current version of a dag, with the partitioned assets that it reads and writes.
type lineageDag struct {
	*dagVersion
	record *store.Dag
	// scheme is nil if the dag is not partitioned.
	scheme *partition.Scheme
	// inputs and outputs are keyed by URI. outputs omits the outlets whose partition is computed at run time.
	inputs, outputs map[string]*partition.Scheme
	// isSequential is true if a run depends on the one before it.
	isSequential bool
}

// dagLister returns the dags that have one kind of link to the asset uri.
type dagLister func(ctx context.Context, uri string) ([]*lineageDag, error)

func newLineage(s *shared) *lineage {
	return &lineage{shared: s, dags: map[string]*lineageDag{}, links: map[string][]store.AssetLink{}}
}

func (l *lineage) listLinks(ctx context.Context, uri string) (links []store.AssetLink, err error) {
	links, isCached := l.links[uri]
	if !isCached {
		links, err = l.cfg.Store.ListAssetLinks(ctx, uri)
		l.links[uri] = links
	}
	return links, err
}

// listProducers is a dagLister. It fails if the run that writes a given partition of uri cannot be determined.
func (l *lineage) listProducers(ctx context.Context, uri string) (dags []*lineageDag, err error) {
	links, err := l.listLinks(ctx, uri)
	if err != nil {
		return nil, err
	}
	for _, link := range links {
		if link.Task == "" {
			continue
		}
		dag, err := l.loadDag(ctx, link.DagID)
		if err != nil {
			return nil, err
		}
		if reason := dag.explainUnknownOutput(uri, dag.Task(link.Task)); reason != "" {
			return nil, errcode.Invalid("uri", "cannot determine which run of `%s` writes which partition of %s, because %s; backfill or trigger that dag",
				dag.ID, uri, reason)
		}
		dags = append(dags, dag)
	}
	return slices.Compact(dags), nil
}

// listConsumers is a dagLister for the partitioned dags that are scheduled on uri.
func (l *lineage) listConsumers(ctx context.Context, uri string) (dags []*lineageDag, err error) {
	links, err := l.listLinks(ctx, uri)
	if err != nil {
		return nil, err
	}
	for _, link := range links {
		if link.Task != "" {
			continue
		}
		dag, err := l.loadDag(ctx, link.DagID)
		if err != nil {
			return nil, err
		}
		if dag.inputs[uri] != nil {
			dags = append(dags, dag)
		}
	}
	return dags, nil
}

func (l *lineage) loadDag(ctx context.Context, id string) (*lineageDag, error) {
	if dag := l.dags[id]; dag != nil {
		return dag, nil
	}
	record, version, err := l.findDeclaredDag(ctx, id)
	if err != nil {
		return nil, err
	}
	dag := &lineageDag{
		dagVersion: version, record: record, isSequential: version.dependsOnPast(),
		inputs: map[string]*partition.Scheme{}, outputs: map[string]*partition.Scheme{},
	}
	if definition := version.Schedule.Partition; definition != nil {
		if dag.scheme, err = partition.NewScheme(definition); err != nil {
			return nil, err
		}
	}
	for _, link := range listAssetLinks(version.Dag) {
		definition := version.AssetPartitioning(link.URI)
		if definition == nil || link.Task == "" && dag.scheme == nil || link.Task != "" && version.Task(link.Task).OutletPartition != nil {
			continue
		}
		schemes := dag.outputs
		if link.Task == "" {
			schemes = dag.inputs
		}
		if schemes[link.URI], err = partition.NewScheme(definition); err != nil {
			return nil, err
		}
	}
	l.dags[id] = dag
	return dag, nil
}

// explainUnknownOutput returns why the partition of uri that task writes does not follow from its run, or "" if it does.
func (d *lineageDag) explainUnknownOutput(uri string, task *ir.Task) string {
	switch {
	case task.OutletPartition != nil:
		return "its task `" + task.ID + "` sets `outlet_partition`"
	case d.outputs[uri] == nil:
		return "it declares the asset without `partition`"
	case d.scheme == nil && (!d.outputs[uri].HasTime() || d.Schedule.Assets != nil && !d.table.IsTimeBased()):
		return "its runs have no partition"
	default:
		return ""
	}
}

// listRunsFor returns the plannedStep.part of each run that overlaps part and is due at now.
func (d *lineageDag) listRunsFor(part partition.Partition, now time.Time) (runs []partition.Partition) {
	switch {
	case d.scheme != nil:
		return slices.DeleteFunc(d.scheme.Overlapping(part), func(run partition.Partition) bool { return !isWithinDates(d.Schedule, run) })
	case !d.table.IsTimeBased():
		return []partition.Partition{{Start: part.Start}}
	}
	for tick := range d.table.Between(part.Start, part.End.Add(-time.Nanosecond)) {
		if tick.RunAfter.After(now) || len(runs) > maxRebuildSteps {
			break
		}
		runs = append(runs, partition.Partition{Start: tick.LogicalDate})
	}
	return runs
}

// readsFrom reports whether producer writes an input of d.
func (d *lineageDag) readsFrom(producer *lineageDag) bool {
	condition := d.Schedule.Assets
	return condition != nil && slices.ContainsFunc(timetable.Assets(*condition), func(uri string) bool {
		return d.inputs[uri] != nil && producer.outputs[uri] != nil
	})
}
