package ui

func serveTeamsPage(rc *requestContext) error {
	teams, err := rc.svc.Dags().ListTeams(rc.ctx)
	return renderSlice(rc, "teams", teams, err)
}
