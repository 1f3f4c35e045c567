package e2e

import (
	"strings"
	"testing"
)

func TestTeams_MetricsDescribeOnlyOwnDags(t *testing.T) {
	t.Parallel()
	s := newTeamsServer(t)
	s.start()
	s.createTeamData("finance")
	member := s.withToken(s.createLocalUser("fiona", "none").token).get("get_metrics", "")
	member.assertBodyContains(`dagc_dag_failed_runs{dag_id="finance_main"}`)
	member.assertBodyContains("dagc_dags_without_metrics 0")
	for _, text := range []string{"sales", "dagc_scheduling", "go_goroutines"} {
		s.get("get_metrics", "").assertBodyContains(text)
		if strings.Contains(string(member.body), text) {
			t.Errorf("the metrics of a member of finance contain %q: %s", text, member.body)
		}
	}
}
