package lint

import (
	"slices"

	"dagc/compiler/internal/expand"
	"dagc/lang/diag"
	"dagc/stdlib/partition"
)

// checkPartitionings warns of each dag whose events or inputs do not have the partitions that another dag declares.
func (f *crossDagLinter) checkPartitionings(dags []*expand.Dag) {
	declarers := map[string]*expand.Dag{}
	for _, d := range dags {
		for _, asset := range d.Assets {
			if asset.Partition != nil && declarers[asset.URI] == nil {
				declarers[asset.URI] = d
			}
		}
	}
	warn := func(d *expand.Dag, uri string, span diag.Span) {
		first := declarers[uri]
		f.warnings.Errorf(span, "partition-conflict", "%s is %s here, and %s in the dag `%s`",
			uri, partition.Describe(d.AssetPartitioning(uri)), partition.Describe(first.AssetPartitioning(uri)), first.ID).
			AsWarning().AddRelated(first.Name, "declared here").Helpf("declare the asset in one file, and import it")
	}
	for _, d := range dags {
		for _, asset := range d.Assets {
			if asset.Partition != nil && !asset.Partition.Equal(declarers[asset.URI].AssetPartitioning(asset.URI)) {
				warn(d, asset.URI, d.Name)
			}
		}
		for _, t := range d.CrossDagTasks() {
			// A logical date determines a period, but not a key.
			index := slices.IndexFunc(t.Outlets, func(uri string) bool {
				return declarers[uri] != nil && declarers[uri].AssetPartitioning(uri).Keys != nil && d.AssetPartitioning(uri) == nil
			})
			if index >= 0 {
				warn(d, t.Outlets[index], t.Span)
			}
		}
	}
}
