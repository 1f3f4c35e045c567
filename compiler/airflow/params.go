package airflow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"dagc/spec/ir"
)

// translateParam translates params.key, which is a constant if the task overrides it.
func (t *task) translateParam(key string) expr {
	if taskParam := t.OwnParams.get(key); taskParam != nil {
		return t.translateValue(taskParam)
	} else if !slices.ContainsFunc(t.dag.Params, func(p param) bool { return p.Name == key }) {
		return t.dag.translateConf(key)
	}
	return t.dag.newParamExpr(key)
}

// translateConf translates dag_run.conf[key]. A run's conf is its params, so it declares a missing param.
func (d *dag) translateConf(key string) expr {
	if slices.ContainsFunc(d.Params, func(p param) bool { return p.Name == key }) {
		d.addNote("", fmt.Sprintf("the run's conf now has %s even if it was not set, since the param has that name", key))
		return d.newParamExpr(key)
	} else if !ir.IsIdentifier(key) {
		panicUnsupported("it reads %q from the run's conf, which cannot be the name of a param", key)
	}
	appendUnique(&d.undeclaredConfKeys, key)
	return expr{code: "params", isUntrusted: true}.selectMember(key)
}

// buildConfTest returns a condition that is true if a run has a conf key or a non-default param.
func (d *dag) buildConfTest() expr {
	var tests []string
	for _, key := range d.undeclaredConfKeys {
		tests = append(tests, "params."+key+" != nil")
	}
	for _, p := range d.Params {
		if p.Default.isKind("unset") {
			return newConstant(true)
		}
		tests = append(tests, newComparison(d.newParamExpr(p.Name), "!=", d.newScopeTask("").translateValue(p.Default)).code)
	}
	if d.isFirstPass {
		// Both branches of a conditional must be translated, to collect the keys that they read.
		return expr{kind: ir.KindBool, code: "true"}
	} else if len(tests) == 0 {
		return newConstant(false)
	}
	return expr{kind: ir.KindBool, code: strings.Join(tests, " || "), needsParens: true}
}

func (d *dag) newParamExpr(key string) expr {
	x := expr{code: "params", isUntrusted: true}.selectMember(key)
	p := d.Params[slices.IndexFunc(d.Params, func(p param) bool { return p.Name == key })]
	if d.isDefaultInFile(p) || !d.file.options.NativeOnly && toIdentifier(key) != key {
		panicUnsupported("it reads a param that only its DAG file can compute")
	}
	typeName := p.inferType()
	x.needsSplitting = p.Default.isKind("text") && !isWord(p.Default.Text)
	x.isOptional = strings.HasSuffix(typeName, "?") || typeName == "any" && p.Default.isKind("constant") && p.Default.asConstant() == nil
	if kind, _, _ := strings.Cut(typeName, "<"); !strings.HasSuffix(typeName, "?") {
		x.kind = ir.Kind(kind)
		x.isUntrusted = x.kind != ir.KindInt && x.kind != ir.KindFloat && x.kind != ir.KindBool
		if strings.HasPrefix(typeName, `"`) {
			x.kind = ir.KindString
			x.isUntrusted = false
		}
	}
	return x
}

// isDefaultInFile reports whether p is declared with the default nil, for which Airflow uses the DAG file's default.
func (d *dag) isDefaultInFile(p param) bool {
	if d.file.options.NativeOnly || p.Default.isKind("unset") {
		return false
	}
	var x expr
	return catchUnsupported(func() { x = d.newScopeTask("").translateValue(p.Default) }) != "" || x.isUntrusted
}

var schemaTypes = map[string]string{"string": "string", "integer": "int", "number": "float", "boolean": "bool", "array": "list<any>", "object": "map<any>"}

// inferType returns the type of p from its schema, or else from its default.
func (p param) inferType() string {
	var types []string
	optional := false
	for _, entry := range p.Schema.get("type").asList() {
		if entry.Text == "null" {
			optional = true
		} else {
			types = append(types, schemaTypes[entry.Text])
		}
	}
	choices := p.Schema.get("enum").asList()
	switch {
	case len(choices) > 0 && !optional && !slices.ContainsFunc(choices, func(c *pythonValue) bool { return !c.isKind("text") }):
		var words []string
		for _, c := range choices {
			words = append(words, quote(c.Text))
		}
		return strings.Join(words, " | ")
	case len(types) == 1 && types[0] == "float" && newConstant(p.Default.asConstant()).kind == ir.KindInt:
		return "any" // Python distinguishes 3 from 3.0.
	case len(types) == 1 && optional:
		return types[0] + "?"
	case len(types) == 1:
		return types[0]
	case len(types) > 1:
		return "any"
	}
	return cmp.Or(map[string]string{"text": "string", "list": "list<any>", "map": "map<any>"}[p.Default.Kind], string(newConstant(p.Default.asConstant()).kind))
}

// schemaConstraints contains the conditions of a JSON schema that `where` can state.
var schemaConstraints = []struct{ key, format string }{
	{"minimum", "%s >= %s"}, {"exclusiveMinimum", "%s > %s"}, {"maximum", "%s <= %s"}, {"exclusiveMaximum", "%s < %s"},
	{"minLength", "len(%s) >= %s"}, {"maxLength", "len(%s) <= %s"}, {"minItems", "len(%s) >= %s"}, {"maxItems", "len(%s) <= %s"},
	{"pattern", "%s matches %s"}, {"const", "%s == %s"}, {"enum", "%s in %s"},
}

// formatParams writes the dag's params.
func (d *dag) formatParams() string {
	var out strings.Builder
	t := d.newScopeTask("")
	for _, p := range d.Params {
		if !d.file.options.NativeOnly && toIdentifier(p.Name) != p.Name {
			d.addNote("", fmt.Sprintf("%q cannot be the name of a param, so it always has its default", p.Name))
			continue
		} else if d.isDefaultInFile(p) {
			fmt.Fprintf(&out, "%sparam %s: any = nil\n", formatComment(p.Doc+"\nThe DAG file computes its default."), p.Name)
			continue
		}
		typeName := p.applyPasswordFormat(p.inferType())
		fmt.Fprintf(&out, "%sparam %s: %s", formatComment(p.Doc), toIdentifier(p.Name), typeName)
		var conditions []string
		defaultCode := d.translateOrTodo("param "+p.Name, func() string {
			if toIdentifier(p.Name) != p.Name {
				panicUnsupported("%q cannot be the name of a param", p.Name)
			}
			for _, limit := range schemaConstraints {
				if bound := p.Schema.get(limit.key); bound != nil && (limit.key != "enum" || !strings.HasPrefix(typeName, `"`)) {
					conditions = append(conditions, fmt.Sprintf(limit.format, p.Name, t.translateValue(bound).code))
				}
			}
			if p.Default.isKind("unset") || p.Default.asList() == nil && p.Default.isKind("constant") && typeName != "any" && !strings.HasSuffix(typeName, "?") {
				return ""
			} else if x := t.translateValue(p.Default); !x.isUntrusted {
				return x.code
			}
			panicUnsupported("its default comes from a secret; read the secret in the task")
			return ""
		})
		if defaultCode != "" {
			out.WriteString(" = " + defaultCode)
		}
		if where := strings.Join(conditions, " && "); where != "" && strings.HasSuffix(typeName, "?") {
			fmt.Fprintf(&out, " where %s == nil || %s", p.Name, where)
		} else if where != "" {
			out.WriteString(" where " + where)
		}
		out.WriteString("\n")
		for _, key := range []string{"format", "items", "properties", "required", "multipleOf", "oneOf", "anyOf"} {
			if p.Schema.get(key) != nil && p.Schema.get(key).Text != "multiline" {
				d.addNote("", fmt.Sprintf("the `%s` of a param is no longer checked", key))
			}
		}
	}
	for _, key := range d.undeclaredConfKeys {
		fmt.Fprintf(&out, "param %s: any = nil\n", key)
	}
	return out.String()
}

// applyPasswordFormat returns the type `secret` instead of typeName for a string param that Airflow shows as a
// password, unless its default is in the DAG file.
func (p param) applyPasswordFormat(typeName string) string {
	if p.Schema.get("format").asText() != "password" || p.Default.isSet() || strings.TrimSuffix(typeName, "?") != "string" {
		return typeName
	}
	return strings.Replace(typeName, "string", "secret", 1)
}
