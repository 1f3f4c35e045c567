package api

import (
	"cmp"
	"context"
	"net/http"

	"dagc/runtime/auth"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

func (a definitionHandlers) addVersionRoutes() {
	const versionsPath = "/dags/{dag_id}/dagVersions"
	a.addFilteredRoute(newRoute("GET", versionsPath, "get_dag_versions", auth.Read), a.listVersions,
		matchOne("version_number", "version_number", integerValue), matchOne("bundle_version", "version", textValue), matchBundleName("version"))
	a.addJSONRoute(newRoute("GET", versionsPath+"/{version_number}", "get_dag_version", auth.Read), func(ctx context.Context, in *struct {
		DagPath
		Number int `path:"version_number"`
	}) (dagVersionResponse, error) {
		version, err := a.findVersion(ctx, in.DagID, func(v store.VersionInfo) bool { return v.Number == in.Number })
		return describeVersion(in.DagID, version), err
	})
	a.addJSONRoute(newRoute("GET", versionsPath+"/diff", "get_dag_version_diff", auth.Read), a.compareVersions)
}

type dagVersionCollectionResponse struct {
	Versions []dagVersionResponse `json:"dag_versions"`
	Total
}

func (a definitionHandlers) listVersions(ctx context.Context, in *struct {
	DagPath
	Listing
}, conditions store.Conditions) (dagVersionCollectionResponse, error) {
	dagID := wildcardToEmpty(in.DagID)
	order, err := parseStoreOrder(ordering[string]{"id": versionIDColumns, "version_number": "number", "bundle_version": "hash"}, in.OrderBy)
	if err = cmp.Or(err, a.requireDag(ctx, dagID)); err != nil {
		return dagVersionCollectionResponse{}, err
	}
	listing, err := a.svc.Dags().SearchVersions(ctx, store.VersionFilter{DagID: dagID, Conditions: conditions, Order: order, Page: in.toPage()})
	versions := mapSlice(listing.Items, func(v store.DagVersion) dagVersionResponse { return describeVersion(v.DagID, v.VersionInfo) })
	return dagVersionCollectionResponse{versions, Total{listing.Total}}, err
}

// getNumberedDefinition returns the version of a dag that has this number, or its current version if number is zero.
func (a definitionHandlers) getNumberedDefinition(ctx context.Context, dagID string, number int) (*ir.Dag, error) {
	if number == 0 {
		record, err := a.svc.Dags().GetDag(ctx, dagID)
		if err != nil {
			return nil, err
		}
		return a.svc.Dags().GetVersion(ctx, record.Version)
	}
	version, err := a.findVersion(ctx, dagID, func(v store.VersionInfo) bool { return v.Number == number })
	if err != nil {
		return nil, err
	}
	return a.svc.Dags().GetVersion(ctx, version.Hash)
}

// VersionChange is one difference between two versions of a dag. Its enumerations are Airflow's.
type VersionChange struct {
	Path      string `json:"path"`
	Operation string `json:"operation" enum:"added,removed,changed"`
	Category  string `json:"category" enum:"task,dependency,schedule,unknown"`
	Before    string `json:"before_value,omitempty"`
	After     string `json:"after_value,omitempty"`
}

type versionChangeResponse struct {
	VersionChange
	Impact string `json:"impact"`
	Count  int    `json:"occurrence_count"`
}

type versionDiffResponse struct {
	SchemaVersion int `json:"diff_schema_version"`
	BaseNumber    int `json:"base_version_number"`
	TargetNumber  int `json:"target_version_number"`
	Serializers   struct {
		Base   *int `json:"base"`
		Target *int `json:"target"`
	} `json:"serializer_versions"`
	Mode         string                  `json:"mode"`
	ValuesStatus string                  `json:"values_status"`
	IsTruncated  bool                    `json:"truncated"`
	ChangeCount  int                     `json:"total_changes"`
	Changes      []versionChangeResponse `json:"changes"`
}

func (a definitionHandlers) compareVersions(ctx context.Context, in *struct {
	DagPath
	BaseNumber   int `query:"base_version_number" required:"true" minimum:"1"`
	TargetNumber int `query:"target_version_number" required:"true" minimum:"1"`
	MaxChanges   int `query:"max_changes" minimum:"1" default:"500"`
}) (versionDiffResponse, error) {
	if a.listChanges == nil {
		return versionDiffResponse{}, newProblem(http.StatusNotFound, "this server cannot compare versions")
	}
	base, baseErr := a.getNumberedDefinition(ctx, in.DagID, in.BaseNumber)
	target, err := a.getNumberedDefinition(ctx, in.DagID, in.TargetNumber)
	if err = cmp.Or(baseErr, err); err != nil {
		return versionDiffResponse{}, err
	}
	changes, err := a.listChanges(base, target)
	return versionDiffResponse{
		SchemaVersion: 1, BaseNumber: in.BaseNumber, TargetNumber: in.TargetNumber, Mode: "observed_state", ValuesStatus: "available",
		IsTruncated: len(changes) > in.MaxChanges, ChangeCount: len(changes),
		Changes: mapSlice(store.Paginate(changes, store.Page{Limit: in.MaxChanges}), func(change VersionChange) versionChangeResponse {
			return versionChangeResponse{change, "unknown", 1}
		}),
	}, err
}
