package service

import (
	"context"

	"dagc/runtime/auth"
	"dagc/runtime/store"
)

// SetPolicy sets the teams of s. It must be called before any other use of s.
func (s *Service) SetPolicy(policy *auth.Policy) {
	s.policy = policy
	s.auth.SetPolicy(policy)
	s.vault.SetPolicy(policy)
}

// assignTeams updates the team of each stored dag, since the policy may have changed since the dag was loaded.
func assignTeams(ctx context.Context, db *store.Store, policy *auth.Policy) error {
	if !policy.HasTeams() {
		return nil
	}
	return db.Write(ctx, func(tx *store.Tx) error {
		dags, err := tx.ListDags(ctx, store.DagFilter{Stale: true})
		for i := 0; i < len(dags.Items) && err == nil; i++ {
			dag := &dags.Items[i]
			if team := policy.FindDagOwner(dag.File, dag.Tags); team != dag.Team {
				dag.Team = team
				err = tx.PutDag(dag)
			}
		}
		return err
	})
}
