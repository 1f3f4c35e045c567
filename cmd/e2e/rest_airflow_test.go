package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"dagc/spec/testutil/testenv"
)

// findAirflowOpenAPI returns the paths of the OpenAPI files of Airflow's API and of its login.
func findAirflowOpenAPI(t *testing.T) (restFile, loginFile string) {
	const installHint = "install Airflow 3.1.8, as .ci/run does"
	program, err := filepath.EvalSymlinks(testenv.RequireProgram(t, installHint, "airflow"))
	if err != nil {
		t.Fatal(err)
	}
	matches, _ := filepath.Glob(filepath.Join(program, "../../lib/python3*/site-packages/airflow/api_fastapi"))
	if len(matches) == 0 {
		testenv.SkipMissing(t, "the package beside "+program, installHint)
	}
	return filepath.Join(matches[0], "core_api/openapi/v2-rest-api-generated.yaml"),
		filepath.Join(matches[0], "auth/managers/simple/openapi/v2-simple-auth-manager-generated.yaml")
}

// readOpenAPI adds the file at path to schemas, and returns its operations.
func readOpenAPI(t *testing.T, schemas *jsonschema.Compiler, path string) map[string]restRoute {
	var document any
	text, err := os.ReadFile(path)
	if err = cmp.Or(err, yaml.Unmarshal(text, &document)); err != nil {
		t.Fatal(err)
	}
	applyAirflow34Changes(document)
	data, err := json.Marshal(document)
	if err == nil {
		document, err = jsonschema.UnmarshalJSON(bytes.NewReader(data))
	}
	if err = cmp.Or(err, schemas.AddResource(path, document)); err != nil {
		t.Fatal(err)
	}
	return parseRoutes(t, data)
}

// applyAirflow34Changes removes from an OpenAPI document the two constraints of Airflow 3.1 that 3.4 contradicts.
// In that of 3.4, it relaxes a oneOf that no task instance satisfies, since each also matches NewTaskResponse.
func applyAirflow34Changes(document any) {
	schemas := document.(map[string]any)["components"].(map[string]any)["schemas"].(map[string]any)
	if cleared, ok := schemas["ClearTaskInstanceCollectionResponse"].(map[string]any); ok {
		instances := cleared["properties"].(map[string]any)["task_instances"].(map[string]any)
		instances["items"] = map[string]any{"$ref": "#/components/schemas/TaskInstanceResponse"}
	} else if task, ok := schemas["TaskResponse"].(map[string]any); ok {
		task["properties"].(map[string]any)["retry_exponential_backoff"] = map[string]any{"type": "number"}
		run := schemas["DagRunAssetReference"].(map[string]any)["properties"].(map[string]any)
		for _, name := range []string{"partition_key", "triggering"} {
			if run[name] == nil {
				run[name] = map[string]any{}
			}
		}
	}
}

// otherOpenAPIVariable names the OpenAPI file of another release of Airflow, to check responses against instead.
const otherOpenAPIVariable = "DAGC_TEST_AIRFLOW_OPENAPI"

func checkAgainstAirflow(t *testing.T, s *restServer) {
	restFile, loginFile := findAirflowOpenAPI(t)
	restFile = cmp.Or(os.Getenv(otherOpenAPIVariable), restFile)
	schemas := jsonschema.NewCompiler()
	schemas.AssertFormat()
	airflowRoutes := readOpenAPI(t, schemas, restFile)
	loginRoutes := readOpenAPI(t, schemas, loginFile)
	airflowRoutes["create_token"] = loginRoutes["create_token"]
	airflowRoutes["create_token_cli"] = loginRoutes["create_token_cli"]

	succeeded := map[string]bool{}
	for _, response := range s.responses {
		route, isShared := airflowRoutes[response.id]
		succeeded[response.id] = succeeded[response.id] || response.status < 300
		if !isShared || response.status == 204 {
			continue
		}
		schemaURL := fmt.Sprintf("#/paths/%s/%s/responses/%d/content/application~1json/schema",
			url.PathEscape(strings.ReplaceAll(route.path, "/", "~1")), strings.ToLower(route.method), response.status)
		switch {
		case strings.HasPrefix(response.id, "create_token"):
			schemaURL = loginFile + schemaURL
		case response.status == 422:
			schemaURL = restFile + "#/components/schemas/HTTPValidationError"
		case response.status >= 400: // Airflow's OpenAPI file omits many of its error responses.
			schemaURL = restFile + "#/components/schemas/HTTPExceptionResponse"
		default:
			schemaURL = restFile + schemaURL
		}
		schema, err := schemas.Compile(schemaURL)
		if err != nil {
			t.Fatalf("%s: %v", response.url, err)
		}
		body, err := jsonschema.UnmarshalJSON(bytes.NewReader(response.body))
		if err = cmp.Or(err, schema.Validate(body)); err != nil {
			t.Errorf("%s: %v", response.url, err)
		}
	}
	for id, dagcRoute := range s.routes {
		route, isShared := airflowRoutes[id]
		switch {
		case !isShared:
		case route.method != dagcRoute.method || route.path != dagcRoute.path:
			t.Errorf("%s is %s %s, and in Airflow %s %s", id, dagcRoute.method, dagcRoute.path, route.method, route.path)
		case !succeeded[id]:
			t.Errorf("no test calls %s", id)
		}
	}
	if os.Getenv(otherOpenAPIVariable) == "" {
		checkRouteTable(t, s.routes, airflowRoutes)
	}
}

// checkRouteTable compares the table in docs/api.md with the routes of both APIs.
func checkRouteTable(t *testing.T, dagcRoutes, airflowRoutes map[string]restRoute) {
	const page, tableHeader = "../../docs/api.md", "| Path | Served, and the role it needs | Not served |\n|---|---|---|\n"
	abbreviator := strings.NewReplacer("/api/v2/dags/{dag_id}/dagRuns/{dag_run_id}/taskInstances/{task_id}", "TASK",
		"/api/v2/dags/{dag_id}/dagRuns/{dag_run_id}", "RUN", "/api/v2/dags/{dag_id}", "DAG", "/api/v2", "API")
	type row struct{ supported, unsupported []string }
	rows, allRoutes := map[string]row{}, maps.Clone(airflowRoutes)
	maps.Copy(allRoutes, dagcRoutes)
	for id, route := range allRoutes {
		r := rows[abbreviator.Replace(route.path)]
		if _, isSupported := dagcRoutes[id]; !isSupported {
			r.unsupported = append(r.unsupported, route.method)
		} else if _, isShared := airflowRoutes[id]; isShared {
			r.supported = append(r.supported, route.method+" "+cmp.Or(route.Role, "none"))
		} else {
			r.supported = append(r.supported, route.method+"\\* "+cmp.Or(route.Role, "none"))
		}
		rows[abbreviator.Replace(route.path)] = r
	}
	var expected strings.Builder
	for _, path := range slices.Sorted(maps.Keys(rows)) {
		joinSorted := func(methods []string) string { return strings.Join(slices.Sorted(slices.Values(methods)), ", ") }
		fmt.Fprintf(&expected, "| `%s` | %s | %s |\n", path, joinSorted(rows[path].supported), joinSorted(rows[path].unsupported))
	}
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	before, table, _ := strings.Cut(string(text), tableHeader)
	if *update {
		err = os.WriteFile(page, []byte(before+tableHeader+expected.String()), 0o644)
	} else if table != expected.String() {
		t.Errorf("the table that ends %s is out of date; run this test with -update", page)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestREST_AcceptsGeneratedClient(t *testing.T) {
	t.Parallel()
	restFile, loginFile := findAirflowOpenAPI(t)
	generator := testenv.RequireProgram(t, "go install github.com/oapi-codegen/oapi-codegen/v2/cmd/oapi-codegen@v2.9.0", "oapi-codegen")
	s := startRESTServer(t, restPassword)
	if err := os.CopyFS(s.dir, os.DirFS("testdata/rest/client")); err != nil {
		t.Fatal(err)
	}
	s.writeFile("go.mod", "module client\n\ngo 1.27\n\nrequire github.com/oapi-codegen/runtime v1.11.1\n")
	runProgram := func(program string, args ...string) string {
		var stderr strings.Builder
		cmd := exec.Command(program, args...)
		cmd.Dir = s.dir
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
		}
		return string(out)
	}
	generateClient := func(name, operations, file string) {
		runProgram(generator, "-package", name, "-generate", "types,client", "-include-operation-ids", operations, "-o", name+"/client.go", file)
	}
	generateClient("login", "create_token", loginFile)
	generateClient("airflow", "trigger_dag_run,get_dag_run,get_log", restFile)
	if actual, expected := runProgram("go", "run", "-mod=mod", ".", s.url, restPassword), "success\nfirst\n***\n{\"rows\": 41}\n"; actual != expected {
		t.Errorf("the client printed %q, expected %q", actual, expected)
	}
}
