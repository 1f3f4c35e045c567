package service

import (
	"context"
	"maps"
	"slices"

	"dagc/runtime/auth"
)

// Team is a team of the access file.
type Team struct {
	auth.Team
	Name     string
	DagCount int
}

// ListTeams returns the teams whose dags the actor in ctx may read, by name. It omits the names of a team's
// connections, variables and secrets unless the actor may list those, and its members unless the actor may list users.
func (q DagQueries) ListTeams(ctx context.Context) (teams []Team, err error) {
	if !q.svc.policy.HasTeams() {
		return nil, nil
	}
	records, err := q.svc.store.CountDagsByTeam(ctx)
	if err != nil {
		return nil, err
	}
	dagCounts := map[string]int{}
	for _, record := range records {
		dagCounts[record.Name] = record.Count
	}
	actor := auth.ActorFromContext(ctx)
	for _, name := range slices.Sorted(maps.Keys(q.svc.policy.Teams)) {
		if !actor.IsAllowedInTeam(auth.Read, name) {
			continue
		}
		declared := q.svc.policy.Teams[name]
		team := auth.Team{Directories: declared.Directories, Tags: declared.Tags, Pools: declared.Pools, Queues: declared.Queues}
		if actor.IsAllowedInTeam(auth.ReadSettings, name) {
			team.Connections = declared.Connections
			team.Variables = declared.Variables
			team.Secrets = declared.Secrets
		}
		if actor.IsAllowedInTeam(auth.ReadUsers, name) {
			team.Users = declared.Users
			team.Groups = declared.Groups
		}
		teams = append(teams, Team{team, name, dagCounts[name]})
	}
	return teams, nil
}
