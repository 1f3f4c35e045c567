package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dagc/spec/testutil/testdb"
)

// The routes come from the OpenAPI document and the table of pages, so a new route is tested without an edit here.
func TestTeams_OutsiderCannotReadOrChangeByAnyRoute(t *testing.T) {
	t.Parallel()
	s := newTeamsServer(t)
	s.start()
	s.createTeamData("finance")
	s.createTeamData("sales")
	outsider := s.createLocalUser("sam", "none")
	viewer := s.createLocalUser("vera", "viewer")

	s.assertCannotRead(outsider)
	s.assertCannotChange(outsider, viewer)
}

// A member can read what an admin can by each route that names an object of their team. That also shows that the
// generated requests reach data.
func TestTeams_MemberReadsOnlyOwnTeamByEveryRoute(t *testing.T) {
	t.Parallel()
	s := newTeamsServer(t)
	s.start()
	s.createTeamData("finance")
	s.createTeamData("sales")
	admin := s.createLocalUser("root", "admin")
	member := s.createLocalUser("fiona", "none")
	revealingCount := 0
	target := s.findFinanceTarget("_main")
	for _, p := range s.listProbes(target) {
		if p.method != http.MethodGet {
			continue
		}
		status, body := s.sendProbe(member, p)
		if status == http.StatusOK && revealsFinance(p, target, body) {
			revealingCount++
		}
		if status >= http.StatusInternalServerError || strings.Contains(body, "sales") {
			s.t.Errorf("%s: status %d for a member of finance: %s", p, status, body)
		}
		if status != http.StatusOK && (status != http.StatusForbidden || strings.Contains(p.path, target.name)) {
			if expected, _ := s.sendProbe(admin, p); status != expected {
				s.t.Errorf("%s: status %d for a member of finance, expected %d: %s", p, status, expected, body)
			}
		}
	}
	if revealingCount < 100 {
		s.t.Errorf("only %d requests return data of finance to its member", revealingCount)
	}
}

// revealsFinance reports whether body contains any text of finance other than an echo of p.
func revealsFinance(p probe, target probeTarget, body string) bool {
	if strings.Contains(p.String(), target.name) {
		body = strings.ReplaceAll(body, target.name, "")
	}
	return strings.Contains(body, "finance")
}

// assertCannotRead asserts that, for outsider, each GET of an object of finance has the result of one that does not exist.
func (s *teamsServer) assertCannotRead(outsider credentials) {
	target := s.findFinanceTarget("_main")
	absentTarget := probeTarget{name: "missing_main", assetID: "9999", backfillID: "9999", importErrorID: "9999"}
	absentProbes := s.listProbes(absentTarget)
	for i, p := range s.listProbes(target) {
		if p.method != http.MethodGet {
			continue
		}
		status, body := s.sendProbe(outsider, p)
		if status >= http.StatusInternalServerError || revealsFinance(p, target, body) {
			s.t.Errorf("%s: status %d for an outsider: %s", p, status, body)
		}
		if p == absentProbes[i] {
			s.assertTotalMatchesItems(p, body)
			continue
		}
		expectedStatus, expectedBody := s.sendProbe(outsider, absentProbes[i])
		isSameBody := p.isPage || status != http.StatusOK || strings.ReplaceAll(body, target.name, absentTarget.name) == expectedBody
		if status != expectedStatus || !isSameBody {
			s.t.Errorf("%s: an outsider gets %d %s, but for an absent object %d %s", p, status, body, expectedStatus, expectedBody)
		}
	}
}

// assertTotalMatchesItems asserts that an unpaged collection counts only the items that it contains.
func (s *teamsServer) assertTotalMatchesItems(p probe, body string) {
	var fields map[string]any
	if p.query != "" || json.Unmarshal([]byte(body), &fields) != nil || fields["total_entries"] == nil {
		return
	}
	for name, field := range fields {
		if items, isList := field.([]any); isList && float64(len(items)) != fields["total_entries"] {
			s.t.Errorf("%s: total_entries is %v for %d %s", p, fields["total_entries"], len(items), name)
		}
	}
}

// assertCannotChange sends every request other than GET as each of users, who are admins of sales, and asserts that
// nothing of finance has changed. The first user must not be able to read finance.
func (s *teamsServer) assertCannotChange(users ...credentials) {
	targets := []probeTarget{s.findFinanceTarget("_main"), s.findFinanceTarget("_approval")}
	before := s.captureFinance()
	for _, target := range targets {
		for _, p := range s.listProbes(target) {
			if p.method == http.MethodGet || strings.Contains(p.path, "/auth/") || p.path == "/login" {
				continue
			}
			for i, user := range users {
				status, body := s.sendProbe(user, p)
				if status >= http.StatusInternalServerError || i == 0 && revealsFinance(p, target, body) {
					s.t.Errorf("%s: status %d for an outsider: %s", p, status, body)
				}
				if i == 0 && status == http.StatusUnprocessableEntity && p.query == "" && target == targets[0] {
					s.t.Logf("%s is rejected before its authorization: %s", p, body)
				}
			}
		}
	}
	// A selection names runs by their numbers, which no path parameter provides.
	for _, action := range []string{"clear", "mark-failed", "pause"} {
		for runNumber := range 6 {
			query := fmt.Sprintf("action=%s&item=%d", action, runNumber+1)
			if _, body := s.sendProbe(users[0], probe{method: http.MethodPost, path: "/selection", query: query}); strings.Contains(body, "finance") {
				s.t.Errorf("/selection?%s shows finance to an outsider: %s", query, body)
			}
		}
	}
	for _, user := range users {
		s.sendProbe(user, probe{method: http.MethodPost, path: "/selection", query: "action=pause&confirm=1&dag=finance_main"})
	}
	if diff := cmp.Diff(before, s.captureFinance()); diff != "" {
		s.t.Errorf("an outsider has changed finance (-before +after):\n%s", diff)
	}
}

// captureFinance returns what the admin reads about finance, including the audit log's entries for its dags.
func (s *teamsServer) captureFinance() (bodies []string) {
	paths := []string{"pools/finance_main", "variables?variable_key_pattern=finance", "connections?connection_id_pattern=finance",
		"pools?pool_name_pattern=finance", "assets/events?asset_id=" + s.findFinanceTarget("_main").assetID}
	for _, dag := range []string{"finance_main", "finance_approval", "finance_nightly"} {
		paths = append(paths, "audit?dag_id="+dag, "dags/"+dag, "backfills?dag_id="+dag)
	}
	for _, dag := range []string{"finance_main", "finance_approval"} {
		paths = append(paths, "dags/"+dag+"/dagRuns/"+dag+"/taskInstances", "dags/"+dag+"/dagRuns/~/hitlDetails")
	}
	for _, path := range paths {
		response := s.sendRequest("GET", "/api/v2/"+path, "")
		if response.status != http.StatusOK {
			s.t.Errorf("%s: status %d: %s", path, response.status, response.body)
		}
		bodies = append(bodies, string(response.body))
	}
	return bodies
}

func TestTeamsOnPostgres(t *testing.T) {
	t.Parallel()
	testdb.RerunOnPostgres(t, "^TestTeams_Member")
}

func TestTeamsOnMySQL(t *testing.T) {
	t.Parallel()
	testdb.RerunOnMySQL(t, "^TestTeams_Member")
}
