package store

import "context"

// CountDagsByTeam returns the number of dags that each team has, ignoring stale dags.
func (q Queries) CountDagsByTeam(ctx context.Context) ([]NamedCount, error) {
	return q.queryAll(ctx, (*NamedCount).fields, `SELECT team, COUNT(*) FROM dags WHERE NOT stale GROUP BY team ORDER BY team`)
}
