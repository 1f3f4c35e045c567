package airflow

import (
	"slices"
	"strings"

	"dagc/spec/ir"
)

// unaryFunctions maps the filters and methods without arguments to the equivalent functions.
var unaryFunctions = map[string]struct {
	name string
	kind ir.Kind
}{
	"upper": {"upper", ir.KindString}, "lower": {"lower", ir.KindString}, "trim": {"trim", ir.KindString}, "strip": {"trim", ir.KindString},
	"int": {"int", ir.KindInt}, "float": {"float", ir.KindFloat}, "length": {"len", ir.KindInt}, "count": {"len", ir.KindInt},
	"first": {"first", ir.KindAny}, "last": {"last", ir.KindAny}, "min": {"min", ir.KindAny}, "max": {"max", ir.KindAny},
	"sum": {"sum", ir.KindAny}, "abs": {"abs", ir.KindAny}, "tojson": {"toJSON", ir.KindString}, "urlencode": {"url_encode", ir.KindString},
	"keys": {"keys", ir.KindList}, "values": {"values", ir.KindList}, "items": {"toPairs", ir.KindList},
}

func (j jinjaTranslator) translateFilter(n *jinjaNode) expr {
	if slices.Contains(j.dag.Filters, n.Name) {
		panicUnsupported("a template uses the dag's own filter `%s`", n.Name)
	}
	x, args := j.translateExpr(n.child("node")), j.translateArguments(n)
	if layout := timestampLayouts[n.Name]; layout != "" {
		if x.kind != ir.KindTime {
			panicUnsupported("a template gives the filter `%s` a value that may not be a time", n.Name)
		}
		return j.dag.strftime(x, layout)
	}
	switch n.Name {
	case "default", "d":
		list := args.bindTo("default_value", "boolean")
		if list[0].isNil() {
			list[0] = newConstant("")
		}
		if list[1].value == true {
			return newLogical(false, makeNullable(x), list[0])
		}
		return withDefault(x, list[0])
	case "string":
		return template{}.add(j.formatAsText(x)).toExpr()
	case "safe", "list":
		return x
	case "join":
		return j.translateJoin(x, args.bindTo("d")[0].orElse(newConstant("")))
	}
	return j.translateMethod(x, n.Name, args)
}

func (j jinjaTranslator) translateJoin(list, separator expr) expr {
	if list.items == nil || list.names != nil {
		x := formatExpr(ir.KindString, "join(%s, %s)", list, separator).inheritTaint(list, separator)
		x.needsSplitting = separator.value != "" && separator.mayNeedSplitting()
		text, _ := separator.value.(string)
		x.reopensQuotes = strings.ContainsAny(text, `"'`)
		return x
	}
	var out template
	for i, item := range list.items {
		if i > 0 {
			out = out.add(j.formatAsText(separator))
		}
		out = out.add(j.formatAsText(item))
	}
	return out.toExpr()
}

// translateMethod translates a method of a string, a list or a dict, or a filter that does the same.
func (j jinjaTranslator) translateMethod(x expr, method string, args arguments) expr {
	if f, ok := unaryFunctions[method]; ok {
		args.bindTo()
		return j.applyUnary(x, f.name, f.kind)
	}
	call := func(kind ir.Kind, format string, names ...string) expr {
		list := args.bindTo(names...)
		operands := []any{x}
		for _, arg := range list {
			if arg.isNil() {
				panicUnsupported("a template calls `%s` without its argument", method)
			}
			operands = append(operands, arg)
		}
		return formatExpr(kind, format, operands...).inheritTaint(x).inheritTaint(list...)
	}
	switch method {
	case "replace":
		if list := args.bindTo("old", "new"); x.isConstant && list[0].isConstant && list[1].isConstant {
			return newConstant(strings.ReplaceAll(requireConstant[string](x), requireConstant[string](list[0]), requireConstant[string](list[1])))
		}
		return call(ir.KindString, "replace(%s, %s, %s)", "old", "new")
	case "split":
		return call(ir.KindList, "split(%s, %s)", "sep")
	case "startswith":
		return call(ir.KindBool, "hasPrefix(%s, %s)", "prefix")
	case "endswith":
		return call(ir.KindBool, "hasSuffix(%s, %s)", "suffix")
	case "zfill":
		return call(ir.KindString, `pad_left(%s, %s, "0")`, "width")
	case "join":
		return j.translateJoin(args.bindTo("items")[0], x)
	case "format":
		return j.translateFormat(requireConstant[string](x), args)
	}
	panicUnsupported("a template uses `%s`", method)
	return expr{}
}

// applyUnary returns a call of function on x, constant-folded if x is a literal.
func (j jinjaTranslator) applyUnary(x expr, function string, kind ir.Kind) expr {
	text, isText := x.value.(string)
	switch {
	case isText && function == "upper":
		return newConstant(strings.ToUpper(text))
	case isText && function == "lower":
		return newConstant(strings.ToLower(text))
	case x.items != nil && function == "len":
		return newConstant(len(x.items))
	case x.names != nil && function == "keys":
		return newStringList(x.names...)
	case x.names != nil && function == "values":
		return newList(x.items...)
	case x.names != nil && function == "toPairs":
		var pairs []expr
		for i, key := range x.names {
			pairs = append(pairs, newList(newConstant(key), x.items[i]))
		}
		return newList(pairs...)
	case x.kind == kindName && x.code == "dag_run.conf" && j.hasFallback():
		panicUnsupported("a template reads all of `dag_run.conf`")
	case x.kind == kindName && (x.code == "params" || x.code == "dag_run.conf"):
		x = expr{kind: ir.KindMap, code: "params", isUntrusted: true}
	}
	return formatExpr(kind, "%s(%s)", function, x).inheritTaint(x)
}

// translateFormat translates str.format with bare {} fields, and Jinja's format with bare %s.
func (j jinjaTranslator) translateFormat(layout string, args arguments) expr {
	field := "{}"
	if !strings.Contains(layout, field) {
		field = "%s"
	}
	parts := strings.Split(layout, field)
	if len(parts) != len(args.positional)+1 || strings.Contains(strings.Join(parts, ""), field[:1]) {
		panicUnsupported("a template formats %q", layout)
	}
	out := template{}.add(segment{text: parts[0]})
	for i, arg := range args.positional {
		out = out.add(j.formatAsText(arg), segment{text: parts[i+1]})
	}
	return out.toExpr()
}
