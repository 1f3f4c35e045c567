package e2e

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"dagc/runtime/web/ui"
	"dagc/spec/testutil/testenv"
)

// probeTarget contains the values that a generated request uses to address the objects of one team.
type probeTarget struct {
	// name is that of a dag, and of its run, task, tag, pool, variable and connection.
	name                               string
	assetID, backfillID, importErrorID string
}

func (s *teamsServer) findFinanceTarget(nameSuffix string) probeTarget {
	const team = "finance"
	target := probeTarget{
		name:       team + nameSuffix,
		assetID:    s.get("get_assets", "?uri_pattern="+team).getField("assets.0.id"),
		backfillID: s.get("list_backfills", "?dag_id="+team+"_nightly").getField("backfills.0.id"),
	}
	importErrors := s.get("get_import_errors", "")
	index := slices.Index(strings.Fields(importErrors.getField("import_errors.*.filename")), team+"/broken.dag")
	target.importErrorID = strings.Fields(importErrors.getField("import_errors.*.import_error_id"))[index]
	return target
}

// getValue returns the value of the parameter or body field called field, whose JSON type is jsonType.
func (p probeTarget) getValue(field, jsonType string) string {
	switch {
	case field == "asset_id" || field == "asset":
		return p.assetID
	case field == "backfill_id" || field == "backfill":
		return p.backfillID
	case field == "import_error_id":
		return p.importErrorID
	case field == "xcom_key":
		return "return_value"
	case strings.HasSuffix(field, "map_index"):
		return "-1"
	case strings.Contains(field, "uri"):
		return "s3://lake/" + p.name
	case jsonType == "integer" || jsonType == "number":
		return "1"
	default:
		return p.name
	}
}

// openAPISchema is the part of a JSON schema that generating a value needs.
type openAPISchema struct {
	Ref          string `json:"$ref"`
	Type         any
	Format       string
	Enum         []any
	Required     []string
	Properties   map[string]*openAPISchema
	Items        *openAPISchema
	OneOf, AnyOf []*openAPISchema
}

// getType returns the schema's type, or the first of its types.
func (s *openAPISchema) getType() string {
	jsonType := s.Type
	if types, isList := s.Type.([]any); isList {
		jsonType = types[0]
	}
	name, _ := jsonType.(string)
	return name
}

type openAPIDocument struct {
	Paths map[string]map[string]struct {
		Parameters []struct {
			Name, In string
			Required bool
			Schema   openAPISchema
		}
		RequestBody struct {
			Content map[string]struct{ Schema *openAPISchema }
		}
	}
	Components struct{ Schemas map[string]*openAPISchema }
}

// selectingFields matches the optional body fields that select what an operation applies to, or make it do something.
var selectingFields = regexp.MustCompile(`^(dag_id|dag_ids|dag_run_id|dry_run|is_paused|new_state|state|slots)$`)

// generateValue returns a JSON value of schema for the field called field, which addresses target.
func (d *openAPIDocument) generateValue(schema *openAPISchema, field string, target probeTarget) any {
	if schema == nil {
		return target.name
	}
	switch jsonType, alternatives := schema.getType(), slices.Concat(schema.OneOf, schema.AnyOf); {
	case schema.Ref != "":
		return d.generateValue(d.Components.Schemas[strings.TrimPrefix(schema.Ref, "#/components/schemas/")], field, target)
	case len(alternatives) > 0:
		return d.generateValue(alternatives[0], field, target)
	case len(schema.Enum) > 0:
		return schema.Enum[0]
	case jsonType == "object":
		object := map[string]any{}
		for name, property := range schema.Properties {
			if slices.Contains(schema.Required, name) || selectingFields.MatchString(name) {
				object[name] = d.generateValue(property, name, target)
			}
		}
		return object
	case jsonType == "array":
		return []any{d.generateValue(schema.Items, field, target)}
	case jsonType == "boolean":
		return field != "dry_run"
	case schema.Format == "date-time" || strings.HasSuffix(field, "_date"):
		return "2026-01-01T00:00:00Z"
	case jsonType == "integer" || jsonType == "number":
		return json.Number(target.getValue(field, jsonType))
	default:
		return target.getValue(field, jsonType)
	}
}

// probe is a generated request.
type probe struct {
	method, path, query, body string
	isPage                    bool
}

func (p probe) String() string { return p.method + " " + p.path + "?" + p.query + " " + p.body }

// listAPIProbes returns requests for each operation of the server's OpenAPI document: one for target, one with
// wildcards, and for each optional query parameter one more.
func (s *teamsServer) listAPIProbes(target probeTarget) (probes []probe) {
	var document openAPIDocument
	testenv.Must(0, json.Unmarshal(s.sendRequest("GET", "/openapi.json", "").body, &document))
	for _, pattern := range slices.Sorted(maps.Keys(document.Paths)) {
		for _, method := range slices.Sorted(maps.Keys(document.Paths[pattern])) {
			operation := document.Paths[pattern][method]
			base := probe{method: strings.ToUpper(method), path: pattern}
			if content, hasBody := operation.RequestBody.Content["application/json"]; hasBody {
				base.body = string(testenv.Must(json.Marshal(document.generateValue(content.Schema, "", target))))
			}
			wildcardPath := strings.NewReplacer("{dag_id}", "~", "{dag_run_id}", "~").Replace(pattern)
			optionalTerms := []string{""}
			for _, parameter := range operation.Parameters {
				value := document.generateValue(cmp.Or(parameter.Schema.Items, &parameter.Schema), parameter.Name, target)
				text := strings.Trim(string(testenv.Must(json.Marshal(value))), `"`)
				switch {
				case parameter.In == "path":
					base.path = strings.Replace(base.path, "{"+parameter.Name+"}", url.PathEscape(text), 1)
					wildcardPath = strings.Replace(wildcardPath, "{"+parameter.Name+"}", url.PathEscape(text), 1)
				case parameter.In == "query" && parameter.Required:
					base.query += "&" + parameter.Name + "=" + url.QueryEscape(text)
				case parameter.In == "query":
					optionalTerms = append(optionalTerms, "&"+parameter.Name+"="+url.QueryEscape(text))
				}
			}
			for _, term := range optionalTerms {
				probes = append(probes, probe{method: base.method, path: wildcardPath, query: base.query + term, body: base.body})
			}
			if base.path != wildcardPath {
				probes = append(probes, base)
			}
		}
	}
	return probes
}

// listPageProbes returns requests for each page and form action, with and without fields that address target.
func listPageProbes(target probeTarget) (probes []probe) {
	fields := url.Values{"state": {"failed"}, "answer": {"yes"}, "slots": {"1"}, "paused": {"1"}, "type": {"http"}}
	for _, name := range []string{"dag", "run", "task", "name", "value", "tag", "q"} {
		fields.Set(name, target.name)
	}
	for _, pattern := range ui.ListPatterns() {
		method, path, hasMethod := strings.Cut(strings.TrimSuffix(pattern, "{$}"), " ")
		if !hasMethod || path == "/logout" {
			continue
		}
		path = regexp.MustCompile(`\{[^}]+\}`).ReplaceAllStringFunc(path, func(wildcard string) string {
			return url.PathEscape(target.getValue(strings.Trim(wildcard, "{.}"), "string"))
		})
		for _, query := range []string{"", "task=" + target.name, fields.Encode(), fields.Encode() + "&edit=" + target.name} {
			probes = append(probes, probe{method: method, path: path, query: query, isPage: true})
		}
	}
	return probes
}

func (s *teamsServer) listProbes(target probeTarget) []probe {
	return slices.Concat(s.listAPIProbes(target), listPageProbes(target))
}

// sendProbe returns the status and the body of the response to p. It does not read an event stream.
func (s *teamsServer) sendProbe(user credentials, p probe) (status int, body string) {
	request := testenv.Must(http.NewRequestWithContext(s.t.Context(), p.method, s.url+p.path+"?"+p.query, strings.NewReader(p.body)))
	request.Header.Set("Authorization", "Bearer "+user.token)
	request.Header.Set("Cookie", user.cookie)
	response := testenv.Must(s.client.Do(request)) //nolint:bodyclose // It is closed below.
	defer response.Body.Close()
	if response.Header.Get("Content-Type") == "text/event-stream" {
		return response.StatusCode, ""
	}
	return response.StatusCode, response.Header.Get("Location") + string(testenv.Must(io.ReadAll(response.Body)))
}
