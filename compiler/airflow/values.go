package airflow

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// markerPattern matches the placeholder for a value that a file read at load time.
var markerPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`@@dagc[0-9a-f]{12}@@`) })

// translateValue translates a Python value.
func (t *task) translateValue(d *pythonValue) expr {
	switch d.Kind {
	case "constant":
		return newConstant(d.asConstant())
	case "duration":
		return newConstant(d.asDuration())
	case "text":
		if t.dag.Settings.get("render_template_as_native_obj").isSet() && len(d.Jinja) == 1 && len(d.Jinja[0].Children["nodes"]) == 1 {
			return t.newJinjaTranslator().translateExpr(d.Jinja[0].child("nodes"))
		}
		return t.translateTemplate(d).toExpr()
	case "time":
		x := formatExpr(ir.KindTime, "date(%s)", quote(d.Text))
		x.zone = "UTC"
		return x
	case "clock":
		return newConstant(d.Text)
	case "list":
		return newList(t.translateValues(d.Items)...)
	case "map":
		return t.translateRecord(d.Fields)
	case "zip", "concat":
		return expr{kind: ir.KindList, code: d.Kind + formatBracketed("(", collectCode(t.translateValues(d.Items)), ")"), isUntrusted: true}
	case "xcom":
		t.inputTasks[d.Text] = true
		return t.translateXCom(d.Text, d.Key)
	case "param":
		return t.translateParam(d.Text)
	case "element":
		x := expr{kind: ir.KindAny, code: toIdentifier(d.Text), isUntrusted: true}
		if d.Key != "" {
			return x.selectMember(d.Key)
		}
		return x
	case "opaque":
		panicUnsupported("it is given %s", d.Text)
	}
	panicUnsupported("it is given a value of the kind %q", d.Kind)
	return expr{}
}

func (t *task) translateValues(list []*pythonValue) (items []expr) {
	for _, item := range list {
		items = append(items, t.translateValue(item))
	}
	return items
}

func (t *task) translateRecord(f fields) expr {
	var names []string
	var items []expr
	for _, entry := range f {
		names = append(names, entry.Name)
		items = append(items, t.translateValue(entry.Value))
	}
	return newMap(names, items)
}

// translateTemplate translates a value that is used as text.
func (t *task) translateTemplate(d *pythonValue) template {
	switch {
	case d == nil:
		return nil
	case d.Jinja != nil:
		return t.newJinjaTranslator().translateStatements(d.Jinja)
	case d.Kind == "text":
		return t.expandMarkers(d.Text)
	}
	return template{}.add(t.formatAsText(t.translateValue(d)))
}

// requireLiteral returns d as constant text. subject names it in the error if it is not constant.
func (t *task) requireLiteral(d *pythonValue, subject string) string {
	text, ok := t.translateTemplate(d).asLiteral()
	if !ok {
		panicUnsupported("%s is not a constant", subject)
	}
	return text
}

func (t *task) requireLiterals(d *pythonValue, subject string) (texts []string) {
	for _, item := range d.asList() {
		texts = append(texts, t.requireLiteral(item, subject))
	}
	return texts
}

// formatAsText returns the segment that renders x as Jinja would.
func (t *task) formatAsText(x expr) segment {
	switch {
	case x.isConstant && x.kind != ir.KindDuration:
		if text, isWord := map[value.Value]string{nil: "None", true: "True", false: "False"}[x.value]; isWord {
			return segment{text: text}
		} else if x.kind == ir.KindString {
			return segment{text: x.value.(string)}
		}
		return segment{text: x.code}
	case x.isOptional:
		x = newConditional(newComparison(x, "==", newConstant(nil)), newConstant("None"), formatExpr(ir.KindString, "string(%s)", x).inheritTaint(x))
	case x.kind == ir.KindBool:
		x = newConditional(x, newConstant("True"), newConstant("False"))
	case x.kind == ir.KindTime:
		x = t.dag.strftime(x, "%Y-%m-%d"+t.dag.TimeSeparator+"%H:%M:%S%:z")
	case x.kind == ir.KindList || x.kind == ir.KindMap:
		t.addNote("a list or dict in a template is written as JSON, not as Python prints it")
		x = formatExpr(ir.KindString, "toJSON(%s)", x).inheritTaint(x)
	case x.kind == ir.KindDuration || x.kind == kindName:
		panicUnsupported("a template prints `%s`", x.code)
	}
	return segment{interpolation: &x}
}

// expandMarkers turns the markers in text into interpolations.
func (t *task) expandMarkers(text string) (out template) {
	if strings.Contains(text, t.dag.file.Root+"/") {
		t.addNote("it names a path inside Airflow's DAG directory: keep that file, or move it and change the path")
	}
	from := 0
	for _, position := range markerPattern().FindAllStringIndex(text, -1) {
		out = out.add(segment{text: text[from:position[0]]}, segment{interpolation: new(t.dag.file.Reads[text[position[0]:position[1]]].toExpr())})
		from = position[1]
	}
	return out.add(segment{text: text[from:]})
}

func newVariableExpr(key string) expr {
	x := expr{code: "vars", isUntrusted: true}.selectMember(key)
	x.kind = ir.KindString
	return x
}

func newConnectionExpr(id string) expr {
	return expr{code: "conns", isUntrusted: true}.selectMember(id)
}

func (r loadTimeRead) toExpr() expr {
	x := newVariableExpr(r.Name)
	switch {
	case r.Kind == "":
		panicUnsupported("it contains a value that changes each time the file loads")
	case r.Kind == "connection":
		x = newConnectionExpr(r.Name)
	case r.Kind != "variable" && r.Sensitive:
		x = expr{code: "secrets", isUntrusted: true}.selectMember(r.Name)
	}
	for _, step := range r.Path {
		switch step := step.(type) {
		case nil:
			x = formatExpr(ir.KindAny, "fromJSON(%s)", x).inheritTaint(x)
		case string:
			x = x.selectMember(step)
		default:
			x = formatExpr(ir.KindAny, "%s[%v]", x, step).inheritTaint(x)
		}
	}
	if r.Default != nil {
		return x.orElse(newConstant(*r.Default))
	}
	return x
}

// describeLoadTimeReads returns a note on the translation of each value that the file read at load time.
func (f *file) describeLoadTimeReads() (notes []string) {
	if !f.options.NativeOnly {
		return f.summarizeLoadTimeReads()
	}
	runtimeSources := map[[2]string]string{}
	for _, r := range f.Reads {
		if !r.IsInlined {
			root, _, _ := strings.Cut(loadTimeRead{Kind: r.Kind, Name: r.Name, Sensitive: r.Sensitive}.toExpr().code, " ")
			runtimeSources[[2]string{r.Kind, r.Name}] = root
		}
	}
	for _, r := range f.Reads {
		subject := map[string]string{"environment": "environment variable", "setting": "Airflow setting"}[r.Kind]
		if subject == "" {
			subject = r.Kind
		}
		outcome := "the value that it had is fixed in the output"
		if root := runtimeSources[[2]string{r.Kind, r.Name}]; root != "" {
			outcome = fmt.Sprintf("its text is now read from %s at run time, but any number or choice that came from it is fixed", root)
		}
		appendUnique(&notes, fmt.Sprintf("the file read the %s %s as it loaded: %s", subject, r.Name, outcome))
	}
	slices.Sort(notes)
	for _, source := range f.ExternalReads {
		notes = append(notes, fmt.Sprintf("the file consulted %s as it loaded: what it took from there is fixed in the output, so read that over", source))
	}
	return notes
}

// summarizeLoadTimeReads returns one note on all that the file read at load time, for tasks that load it again.
func (f *file) summarizeLoadTimeReads() []string {
	names := slices.Clone(f.ExternalReads)
	for _, r := range f.Reads {
		appendUnique(&names, map[string]string{"environment": "$", "variable": "vars.", "connection": "conns."}[r.Kind]+r.Name)
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	const maxListedNames = 12
	if len(names) > maxListedNames {
		names = append(names[:maxListedNames], fmt.Sprintf("%d more", len(names)-maxListedNames))
	}
	return []string{"the file reads " + strings.Join(names, ", ") +
		" as it loads: its tasks need the same, and a graph, schedule or setting that came from there is fixed"}
}

// formatTimestamp writes a date, or a time with its offset, for a key that takes a time.
func (d *dag) formatTimestamp(text string) string {
	timestamp, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return quote(text)
	}
	timestamp = timestamp.In(d.location).Truncate(time.Second)
	if timestamp.Format(time.TimeOnly) == "00:00:00" {
		return quote(timestamp.Format(time.DateOnly))
	}
	return quote(timestamp.Format(time.RFC3339))
}
