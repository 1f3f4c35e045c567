package ui

import (
	"fmt"
	"html/template"
	"slices"
	"strings"

	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/partition"
	"dagc/stdlib/timetable"
)

const (
	// maxNamedInputs limits the assets of one list in a sentence, and maxNamedPartitions the partitions of one asset.
	maxNamedInputs     = 20
	maxNamedPartitions = 3
	// maxPendingPartitions limits the partitions of each state on a dag's main page.
	maxPendingPartitions = 3
	dagPartitionsPerPage = 20
)

// dagInputs explains why a dag that is scheduled on assets has not started its next run.
type dagInputs struct {
	// Summary is empty if Partitions is not.
	Summary template.HTML
	// Partitions contains the newest of the PendingCount partitions that wait or are ready.
	Partitions   []dagPartitionRow
	PendingCount int
}

// dagPartitionRow is a partition of a dag, with the state of its inputs if it waits or is ready.
type dagPartitionRow struct {
	service.DagPartition
	Inputs template.HTML
}

// loadDagInputs returns nil unless dag is scheduled on assets.
func loadDagInputs(rc *requestContext, dag *service.Dag) (*dagInputs, error) {
	condition := dag.Schedule.Assets
	if condition == nil || dag.Stale {
		return nil, nil
	}
	enableLiveUpdates(rc, "", "") // An input is updated by a run of another dag.
	inputs := &dagInputs{}
	if dag.Schedule.Partition == nil {
		pendingURIs, err := rc.svc.Assets().ListPendingInputs(rc.ctx, dag.ID)
		isPresent := func(uri string) bool { return slices.Contains(pendingURIs, uri) }
		inputs.Summary = inputRenderer{dag, isPresent, renderAssetLink}.renderSentence()
		return inputs, err
	}
	for _, state := range []string{store.PartitionReady, store.PartitionWaiting} {
		listing, err := listDagPartitions(rc, dag, state, store.Page{Limit: maxPendingPartitions})
		if err != nil {
			return nil, err
		}
		inputs.Partitions = append(inputs.Partitions, listing.Items...)
		inputs.PendingCount += listing.Total
	}
	if inputs.PendingCount == 0 {
		inputs.Summary = inputRenderer{dag, func(string) bool { return false }, renderAssetLink}.renderSentence()
	}
	return inputs, nil
}

// listDagPartitions returns the partitions of dag that are in state, or in any if that is empty, the newest first.
func listDagPartitions(rc *requestContext, dag *service.Dag, state string, page store.Page) (rows store.Listing[dagPartitionRow], _ error) {
	listing, err := rc.svc.Assets().ListDagPartitions(rc.ctx, store.DagPartitionFilter{DagID: dag.ID, State: state, NewestFirst: true, Page: page})
	if err != nil {
		return rows, err
	}
	definition, err := rc.svc.Dags().GetVersion(rc.ctx, dag.Version)
	if err != nil {
		return rows, err
	}
	rows.Total = listing.Total
	for _, part := range listing.Items {
		row := dagPartitionRow{DagPartition: part}
		if part.State != store.PartitionStarted && dag.Schedule.Assets != nil {
			missing := map[string]service.MissingInput{}
			for _, input := range part.Missing {
				missing[input.URI] = input
			}
			row.Inputs = inputRenderer{
				dag:       dag,
				isPresent: func(uri string) bool { return len(missing[uri].Partitions) == 0 },
				renderMissing: func(uri string) string {
					return renderMissingPartitions(missing[uri], definition.AssetPartitioning(uri))
				},
			}.renderSentence()
		}
		rows.Items = append(rows.Items, row)
	}
	return rows, nil
}

func serveDagPartitionsPage(rc *requestContext, f *dagPageData) error {
	p := newPager(rc, dagPartitionsPerPage)
	listing, err := listDagPartitions(rc, f.Dag, rc.FormValue("state"), p.Page)
	if err != nil {
		return err
	}
	p.Total = listing.Total
	enableLiveUpdates(rc, "", "")
	return rc.render("dag_partitions", struct {
		*dagPageData
		listPage[dagPartitionRow]
	}{f, listPage[dagPartitionRow]{listing.Items, p}})
}

// inputRenderer renders the state of a dag's asset condition as HTML.
type inputRenderer struct {
	dag           *service.Dag
	isPresent     func(uri string) bool
	renderMissing func(uri string) string
}

// renderSentence returns a sentence such as "Has orders, waits for prices."
func (r inputRenderer) renderSentence() template.HTML {
	condition := *r.dag.Schedule.Assets
	var presentLinks []string
	for _, uri := range timetable.Assets(condition) {
		if r.isPresent(uri) {
			presentLinks = append(presentLinks, renderAssetLink(uri))
		}
	}
	var awaited string
	switch {
	case !timetable.IsSatisfied(condition, r.isPresent):
		awaited = r.renderUnsatisfied(condition, false)
	case r.dag.Paused:
		awaited = "the dag to be unpaused"
	default:
		awaited = "an earlier run to end"
	}
	if len(presentLinks) == 0 {
		return template.HTML("Waits for " + awaited + ".")
	}
	return template.HTML("Has " + joinInputs(presentLinks, " and ") + ", waits for " + awaited + ".")
}

// renderUnsatisfied renders the terms of condition that are not satisfied. It parenthesizes several if isNested.
func (r inputRenderer) renderUnsatisfied(condition ir.AssetCondition, isNested bool) string {
	if condition.URI != "" {
		return r.renderMissing(condition.URI)
	}
	terms, separator := condition.Any, " or "
	if len(condition.All) > 0 {
		terms, separator = condition.All, " and "
	}
	terms = slices.DeleteFunc(slices.Clone(terms), func(term ir.AssetCondition) bool { return timetable.IsSatisfied(term, r.isPresent) })
	if len(terms) == 1 {
		return r.renderUnsatisfied(terms[0], isNested)
	}
	var rendered []string
	for _, term := range terms {
		rendered = append(rendered, r.renderUnsatisfied(term, true))
	}
	if isNested {
		return "(" + joinInputs(rendered, separator) + ")"
	}
	return joinInputs(rendered, separator)
}

func joinInputs(items []string, separator string) string {
	if omittedCount := len(items) - maxNamedInputs; omittedCount > 0 {
		items = append(slices.Clone(items[:maxNamedInputs]), formatCount(omittedCount)+" more")
	}
	return strings.Join(items, separator)
}

func renderLink(address, text string) string {
	return `<a class="link" href="` + template.HTMLEscapeString(address) + `">` + template.HTMLEscapeString(text) + `</a>`
}

func renderAssetLink(uri string) string { return renderLink(assetURL(uri), uri) }

// renderMissingPartitions renders input, whose asset has the partitioning definition.
func renderMissingPartitions(input service.MissingInput, definition *ir.Partitioning) string {
	scheme, err := partition.NewScheme(definition)
	if err != nil {
		return renderAssetLink(input.URI)
	}
	var links []string
	for _, name := range input.Partitions[:min(len(input.Partitions), maxNamedPartitions)] {
		var key string
		if len(scheme.Keys()) > 0 {
			key = scheme.ExtractKey(name)
		}
		partitionURL := buildPartitionURL(input.URI, name, key)
		if input.RequiredCount == 1 {
			return renderLink(partitionURL, input.URI)
		}
		links = append(links, renderLink(partitionURL, name))
	}
	if len(input.Partitions) > maxNamedPartitions {
		links = append(links, "…")
	}
	return fmt.Sprintf("%s of %s partitions of %s (%s)",
		formatCount(len(input.Partitions)), formatCount(input.RequiredCount), renderAssetLink(input.URI), strings.Join(links, ", "))
}

// DescribePartitioning returns text such as "daily in UTC", or "" if the dag's runs have no partition.
func (f *dagPageData) DescribePartitioning() string {
	if f.Dag.Schedule.Partition == nil {
		return ""
	}
	return truncate(partition.Describe(f.Dag.Schedule.Partition), 100)
}
