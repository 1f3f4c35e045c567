package ir

import (
	"bytes"
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

var update = flag.Bool("update", false, "rewrite the JSON Schema from the Go types")

const schemaPath = "../ir.schema.json"

type object = map[string]any

// schemaWriter derives the schema from the Go types and their comments.
type schemaWriter struct {
	// docs contains the doc comments, by "Type" and "Type.Field".
	docs map[string]string
	defs object
}

func readDocs(t *testing.T) map[string]string {
	docs := map[string]string{}
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok && decl.Tok == token.TYPE {
				spec := decl.Specs[0].(*ast.TypeSpec)
				docs[spec.Name.Name] = decl.Doc.Text()
				for node := range ast.Preorder(spec.Type) {
					if field, ok := node.(*ast.Field); ok && len(field.Names) > 0 {
						docs[spec.Name.Name+"."+field.Names[0].Name] = field.Doc.Text()
					}
				}
			}
		}
	}
	return docs
}

func (w *schemaWriter) addDescription(schema object, name string) object {
	if doc := strings.Join(strings.Fields(w.docs[name]), " "); doc != "" {
		schema["description"] = doc
	}
	return schema
}

func (w *schemaWriter) buildSchema(t reflect.Type) object {
	switch t {
	case reflect.TypeFor[json.RawMessage]():
		return object{}
	case reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case reflect.TypeFor[string]():
		return object{"type": "string"}
	case reflect.TypeFor[bool]():
		return object{"type": "boolean"}
	case reflect.TypeFor[int]():
		return object{"type": "integer", "minimum": 0}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return w.buildSchema(t.Elem())
	case reflect.Slice:
		return object{"type": "array", "items": w.buildSchema(t.Elem())}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": w.buildSchema(t.Elem())}
	}
	if _, ok := w.defs[t.Name()]; !ok {
		w.defs[t.Name()] = nil
		w.defs[t.Name()] = w.addDescription(w.buildDefinition(t), t.Name())
	}
	return object{"$ref": "#/$defs/" + t.Name()}
}

func (w *schemaWriter) buildDefinition(t reflect.Type) object {
	if schema, ok := map[string]object{
		"Duration":    {"type": "string", "pattern": `^([0-9]+(\.[0-9]+)?(ms|us|ns|w|d|h|m|s))+$`},
		"FailOn":      {"enum": []FailOn{FailOnAny, FailOnLeaves}},
		"Timetable":   {"enum": []Timetable{TriggerTimetable, IntervalTimetable}},
		"Overlap":     {"enum": []Overlap{OverlapQueue, OverlapSkip, OverlapCancel}},
		"Role":        {"enum": Roles},
		"Period":      {"enum": Periods},
		"TriggerRule": {"enum": TriggerRules},
		"Kind":        {"enum": allKinds},
	}[t.Name()]; ok {
		return schema
	}
	properties := object{}
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	var required []string
	for _, f := range listJSONFields(t) {
		property := w.buildSchema(f.Type)
		switch t.Name() + "." + f.Name {
		case "Program.Format":
			property = object{"const": Format}
		case "Dag.Tasks":
			property["maxItems"] = MaxTasks
		case "Task.PriorityWeight":
			delete(property, "minimum")
		}
		properties[f.key] = w.addDescription(property, t.Name()+"."+f.Name)
		if f.required {
			required = append(required, f.key)
		}
	}
	if required != nil {
		schema["required"] = required
	}
	if t == reflect.TypeFor[Expr]() || t == reflect.TypeFor[AssetCondition]() {
		schema["minProperties"] = 1
		schema["maxProperties"] = 1
	}
	return schema
}

func TestSchema_MatchesGoTypes(t *testing.T) {
	w := &schemaWriter{docs: readDocs(t), defs: object{}}
	schema := w.buildSchema(reflect.TypeFor[Program]())
	schema["$schema"] = "https://json-schema.org/draft/2020-12/schema"
	schema["title"] = "dagc IR"
	schema["$defs"] = w.defs
	expected, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	expected = append(expected, '\n')
	if *update {
		if err := os.WriteFile(schemaPath, expected, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if actual, _ := os.ReadFile(schemaPath); !bytes.Equal(actual, expected) {
		t.Error("spec/ir.schema.json is out of date: run `go test ./spec/ir -run Schema -update`")
	}
}

func TestSchema_ValidatesPrograms(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	validate := func(data string) error {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(data))
		if err != nil {
			t.Fatal(err)
		}
		return schema.Validate(value)
	}
	for seed := range uint64(20) {
		if err := validate(mustEncode(t, randomProgram(seed))); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
	for _, field := range []string{`"role":"boss"`, `"colour":"red"`, `"timeout":"-1s"`, `"when":{}`, `"max_active":-1`, `"outlets":null`} {
		if validate(buildProgramJSON(buildTaskJSON("a", field))) == nil {
			t.Errorf("the schema accepts %s", field)
		}
	}
}
