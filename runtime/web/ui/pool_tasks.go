package ui

import (
	"cmp"
	"maps"
	"slices"

	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

// poolRow is a pool with the number of tasks that wait for it.
type poolRow struct {
	service.Pool
	WaitingCount int
	// IsMissing reports that tasks name the pool and it does not exist.
	IsMissing bool
	// IsOutOfScope marks the default pool for a team's member, who sees only the team's tasks in it.
	IsOutOfScope bool
}

// listPoolRows returns the missing pools followed by the others, and the tasks of the pool called selectedName.
func listPoolRows(rc *requestContext, selectedName string) (rows []poolRow, tasks request.PoolTasks, err error) {
	pools, err := rc.svc.Pools().ListPools(rc.ctx)
	if err != nil {
		return nil, tasks, err
	}
	if tasks, err = rc.svc.Causes().ListPoolTasks(rc.ctx, selectedName); err != nil {
		return nil, tasks, err
	}
	missingCounts := maps.Clone(tasks.WaitingCounts)
	for _, pool := range pools {
		delete(missingCounts, pool.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(missingCounts)) {
		rows = append(rows, poolRow{Name: name, WaitingCount: missingCounts[name], IsMissing: true})
	}
	for _, pool := range pools {
		rows = append(rows, poolRow{Pool: pool, WaitingCount: tasks.WaitingCounts[pool.Name]})
	}
	enableLiveUpdates(rc, "", "")
	return rows, tasks, nil
}

func servePoolsPage(rc *requestContext) error {
	rows, _, err := listPoolRows(rc, "")
	return renderSlice(rc, "pools", rows, err)
}

func servePoolTasksPage(rc *requestContext) error {
	name := cmp.Or(rc.FormValue("pool"), store.DefaultPool)
	rows, tasks, err := listPoolRows(rc, name)
	if err != nil {
		return err
	}
	row := poolRow{Name: name, WaitingCount: len(tasks.Waiting), IsOutOfScope: true}
	if index := slices.IndexFunc(rows, func(row poolRow) bool { return row.Name == name }); index >= 0 {
		row = rows[index]
	} else if name != store.DefaultPool {
		return newNotFoundError("there is no pool `%s`", name)
	}
	return rc.render("pool_tasks", struct {
		Pool  poolRow
		Tasks request.PoolTasks
	}{row, tasks})
}
