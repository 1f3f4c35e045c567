package store

import "context"

// GetDagTeam returns the Team of the dag id, or "" if the dag has no record.
func (q Queries) GetDagTeam(ctx context.Context, id string) (string, error) {
	teams, err := q.queryAll(ctx, singleColumn[string], `SELECT team FROM dags WHERE dag_id = ?`, id)
	if len(teams) == 0 {
		return "", err
	}
	return teams[0], err
}
