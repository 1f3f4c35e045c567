package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"dagc/cmd/internal/rpc"
	"dagc/spec/testutil/testenv"
)

// postProcedure returns the frames of a call, as a client other than dagc could make it.
func (f *remoteFixture) postProcedure(token, name, input string) string {
	httpRequest := testenv.Must(http.NewRequest(http.MethodPost, f.url+rpc.PathPrefix+name, strings.NewReader(input)))
	httpRequest.Header.Set("Authorization", "Bearer "+token)
	response := testenv.Must(f.client.Do(httpRequest)) //nolint:bodyclose // It is closed below.
	defer response.Body.Close()
	return string(testenv.Must(io.ReadAll(response.Body)))
}

// assertOutsiderIsIsolated makes every call on the objects of finance, as a member of sales.
func (f *remoteFixture) assertOutsiderIsIsolated(outsider string) {
	const financeRun = `{"dag_id": "finance_main", "run_id": "finance_main"}`
	runFrames := f.postProcedure(f.token, "FindRun", financeRun)
	findValue := func(pattern string) string { return regexp.MustCompile(pattern).FindStringSubmatch(runFrames)[1] }
	runID := findValue(`"ID":(\d+)`)
	version := findValue(`"version":("\w+")`)
	task := fmt.Sprintf(`{"Run": %s, "Name": "finance_main"}`, runID)
	const name, asset = `"finance_main"`, `"s3://lake/finance_main"`
	// An admin gets an item for each of these inputs, and the outsider an error.
	lookups := map[string]string{
		"GetDag": name, "GetVersion": version, "GetSources": version, "GetPool": name, "FindAsset": asset, "FindRun": financeRun,
		"ListTasks": runID, "StreamTasks": runID, "FindTask": task, "ExplainState": task, "StreamLog": `{"Task": ` + task + `}`,
		"GetVariable": name, "GetConnection": name, "ListUsers": "{}", "ListAuditEntries": "{}", "ListWebhooks": "{}", "ListJoinTokens": "{}",
	}
	changes := map[string]string{
		"Dispatch":   `{"Kind": "DeletePool", "Body": {"name": "finance_main"}}`,
		"CreateUser": `{"Name": "eve", "Role": "admin", "Password": "long-enough-password"}`,
		"UpdateUser": `{"Name": "sam", "Role": "admin"}`, "DeleteUser": `"victor"`,
		"CreateToken": `{"User": "admin", "Name": "other"}`, "CreateJoinToken": `"default"`, "RevokeJoinToken": name,
		"CreateWebhook": `{"name": "hook", "dag_id": "finance_main"}`, "DeleteWebhook": name,
		"PutVariables": `{"Entries": {"finance_new": {"value": "v"}}}`, "PutSecrets": `{"Entries": {"finance_new": "v"}}`,
		"PutConnections": `{"Entries": {"finance_new": {"conn_type": "http"}}}`,
		"DeleteVariable": name, "DeleteConnection": name, "DeleteSecret": name,
		"RevokeToken": regexp.MustCompile(`"id":("\w+"),"username":"victor"`).FindStringSubmatch(f.postProcedure(f.token, "ListTokens", "{}"))[1],
	}
	// Any other call must accept this input or "{}", and yield nothing of finance.
	filters := map[string]string{"GetEventOutput": "1", "GetRebuild": "1", "GetAssetStatus": `{"AssetName": ` + asset + `}`}
	for _, procedure := range rpc.ListNames() {
		if input, isChange := changes[procedure]; isChange {
			assertContains(f.t, procedure+f.postProcedure(outsider, procedure, input), procedure+`{"is_end":true,"error":{"reason":"forbidden"`)
			continue
		}
		input, isLookup := lookups[procedure]
		if !isLookup {
			if input = filters[procedure]; input == "" {
				input = "{}"
			}
		}
		frames := f.postProcedure(outsider, procedure, input)
		hasItem := strings.Contains(frames, `"has_item"`)
		if hasItem && (isLookup || strings.Contains(frames, "finance")) || strings.Contains(frames, "cannot decode") {
			f.t.Errorf("%s %s as an outsider: %s", procedure, input, frames)
		}
		if isLookup {
			assertContains(f.t, procedure+f.postProcedure(f.token, procedure, input), procedure+`{"has_item":true`)
		}
		assertContains(f.t, f.postProcedure("", procedure, input), `"reason":"not logged in"`)
	}
}
