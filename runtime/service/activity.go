package service

import (
	"context"

	"dagc/runtime/auth"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// GetActivity returns the activity of the scheduler, in whichever process it runs. The request passes through the
// scheduler's loop, so a reply with Scheduling set shows that the loop is responsive. An actor with team roles only
// gets Scheduling and the usage of their pools, since the rest describes every team.
func (s *Service) GetActivity(ctx context.Context) (request.Activity, error) {
	activity, err := request.Do(auth.WithAuthorized(ctx, auth.ReadServer), s, "", request.GetActivity{})
	if actor := auth.ActorFromContext(ctx); !actor.IsAllowed(auth.ReadServer) {
		visible := request.Activity{Scheduling: activity.Scheduling, Pools: map[string]request.PoolUsage{}}
		for name, usage := range activity.Pools {
			if actor.IsAllowedOnName(auth.Read, auth.PoolResource, name) {
				visible.Pools[name] = usage
			}
		}
		return visible, err
	}
	activity.Problems = append(activity.Problems, s.findDiskProblems()...)
	return activity, err
}

// GetTotals counts the dags, the import errors and the runs that have not ended.
func (s *Service) GetTotals(ctx context.Context) (*store.Totals, error) {
	return s.store.GetTotals(ctx)
}
