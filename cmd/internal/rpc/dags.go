package rpc

import (
	"context"

	"dagc/runtime/service"
	"dagc/runtime/store"
)

// The queries on dags, pools and the scheduler. Each calls the service's method of the same name.
var (
	ListDags = defineProcedure("ListDags", func(ctx context.Context, svc *service.Service, f store.DagFilter) (store.Listing[service.Dag], error) {
		return svc.Dags().ListDags(ctx, f, 0)
	})
	GetDag           = defineMethod("GetDag", (*service.Service).Dags, service.DagQueries.GetDag)
	GetVersion       = defineMethod("GetVersion", (*service.Service).Dags, service.DagQueries.GetVersion)
	GetSources       = defineMethod("GetSources", (*service.Service).Dags, service.DagQueries.GetSources)
	ListImportErrors = defineMethod("ListImportErrors", (*service.Service).Dags, service.DagQueries.ListImportErrors)
	ListDeployments  = defineMethod("ListDeployments", (*service.Service).Dags, service.DagQueries.ListDeployments)
	ListDagsWithRuns = defineGetter("ListDagsWithRuns", getService, (*service.Service).ListDagsWithRuns)
	ListBackfills    = defineMethod("ListBackfills", getService, (*service.Service).ListBackfills)
	ListPools        = defineGetter("ListPools", (*service.Service).Pools, service.PoolQueries.ListPools)
	GetPool          = defineMethod("GetPool", (*service.Service).Pools, service.PoolQueries.GetPool)
	GetActivity      = defineGetter("GetActivity", getService, (*service.Service).GetActivity)
)
