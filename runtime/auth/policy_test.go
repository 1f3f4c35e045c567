package auth

import (
	"strings"
	"testing"
)

func TestParsePolicy_RejectsInvalidFile(t *testing.T) {
	t.Parallel()
	const oidcSection = "oidc: {issuer: 'https://login.example', client_id: dagc}\n"
	for text, expected := range map[string]string{
		"# nothing":                      "empty",
		"teams: {a: {directory: [a]}}":   "directory",
		"teams: {a: {}, a: {}}":          "already defined",
		"teams: {}\n---\nteams: {a: {}}": "one YAML document",
		"teams: {'a b': {}}":             "a team's name",

		"teams: {a: {directories: [../a]}}":       "relative path",
		"teams: {a: {directories: [/dags/a]}}":    "relative path",
		"teams: {a: {connections: ['a_*_db']}}":   "prefix followed by *",
		"teams: {a: {users: {ada: owner}}}":       "not viewer, operator or admin",
		"teams: {a: {groups: {staff: viewer}}}":   "needs an `oidc` section",
		oidcSection + "groups: {staff: none}":     "not viewer, operator or admin",
		"oidc: {issuer: 'http://login.example'}":  "must use https",
		"oidc: {issuer: 'https://login.example'}": "client_id is required",

		"teams: {a: {directories: [x]}, b: {directories: [x/y]}}":     "both own the directory x/y",
		"teams: {a: {tags: [x]}, b: {tags: [x]}}":                     "both own the tag x",
		"teams: {a: {connections: [db_x*]}, b: {connections: [DB*]}}": "both own the connection db_x*",
	} {
		if _, err := ParsePolicy([]byte(text)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: expected an error with %q, actual %v", text, expected, err)
		}
	}
}

func TestPolicy_AssignsOwners(t *testing.T) {
	t.Parallel()
	policy, err := ParsePolicy([]byte("\ufeffteams:\r\n  a: {directories: [./a/], tags: [x], queues: [a], variables: [a_*]}\r\n  b: {tags: [y]}\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ file, tags, expected string }{
		{"a/nested/f.dag", "y", "a"}, {"ab/f.dag", "", ""}, {"f.dag", "y z", "b"}, {"f.dag", "x y", ""},
	} {
		if actual := policy.FindDagOwner(c.file, strings.Fields(c.tags)); actual != c.expected {
			t.Errorf("%s with the tags %q: expected the team %q, actual %q", c.file, c.tags, c.expected, actual)
		}
	}
	for _, c := range []struct {
		team, queue, variable string
		isAllowed             bool
	}{{"a", "a", "a_1", true}, {"a", "default", "shared", false}, {"b", "a", "a_1", false}, {"", "a", "A_1", false}, {"", "default", "shared", true}} {
		access := DagAccess{policy: policy, team: c.team}
		queueErr, variableErr := access.AuthorizeQueue(c.queue), access.AuthorizeOwned(VariableResource, c.variable)
		if (queueErr == nil) != c.isAllowed || (variableErr == nil) != c.isAllowed {
			t.Errorf("%+v: the queue gives %v, and the variable %v", c, queueErr, variableErr)
		}
	}
}

func TestAuthorize_DeniesTeamAdminWithoutResources(t *testing.T) {
	t.Parallel()
	a := &Auth{policy: &Policy{Teams: map[string]Team{"a": {Users: map[string]Role{"ada": Admin}}}}}
	ctx := WithActor(t.Context(), a.newLocalActor("ada", NoRole, API, ""))
	for _, op := range []Operation{"new.operation", TriggerRun, SetConnection, DeployBundle, CreateUser, ReadServer} {
		if Authorize(ctx, op) == nil || a.AuthorizeResources(ctx, op, nil) == nil {
			t.Errorf("a team's admin may perform %s on the whole server", op)
		}
	}
}
