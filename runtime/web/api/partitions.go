package api

import (
	"context"

	"dagc/runtime/auth"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

func (a assetHandlers) addPartitionRoutes() {
	a.addJSONRoute(newRoute("GET", "/dags/{dag_id}/partitions", "get_dag_partitions", auth.Read), a.listDagPartitions)
}

type dagPartitionResponse struct {
	Partition string                 `json:"partition_key"`
	State     string                 `json:"state" enum:"waiting,ready,started"`
	RunID     *string                `json:"dag_run_id" doc:"Its latest run."`
	Missing   []missingInputResponse `json:"missing_inputs"`
}

type missingInputResponse struct {
	URI           string   `json:"uri"`
	Partitions    []string `json:"partition_keys"`
	RequiredCount int      `json:"required_count"`
}

type dagPartitionCollectionResponse struct {
	Partitions []dagPartitionResponse `json:"partitions"`
	Total
}

func (a assetHandlers) listDagPartitions(ctx context.Context, in *struct {
	DagPath
	Paging
	Partition string `query:"partition_key" maxLength:"250"`
	State     string `query:"state" enum:"waiting,ready,started"`
}) (dagPartitionCollectionResponse, error) {
	listing, err := a.svc.Assets().ListDagPartitions(ctx, store.DagPartitionFilter{
		DagID: in.DagID, Name: in.Partition, State: in.State, NewestFirst: true, Page: in.toPage(),
	})
	return dagPartitionCollectionResponse{mapSlice(listing.Items, describeDagPartition), Total{listing.Total}}, err
}

func describeDagPartition(p service.DagPartition) dagPartitionResponse {
	reply := dagPartitionResponse{
		Partition: p.Name, State: p.State,
		Missing: mapSlice(p.Missing, func(input service.MissingInput) missingInputResponse { return missingInputResponse(input) }),
	}
	if p.Run != nil {
		reply.RunID = &p.Run.RunID
	}
	return reply
}
