package airflow

import (
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/eval"
)

// isBuiltin reports whether word is a predefined name in expressions.
func isBuiltin(word string) bool {
	return slices.Contains([]string{"params", "vars", "secrets", "conns", "previous_output", "output", "state"}, word) ||
		slices.ContainsFunc(eval.Names(), func(n eval.Name) bool { return n.Name == word })
}

func newNameExpr(path string) expr { return expr{kind: kindName, code: path} }

// translateGlobal translates a name of Airflow's context.
func (j jinjaTranslator) translateGlobal(key string) expr {
	d := j.dag
	if macro := d.Macros.get(key); macro.isKind("opaque") {
		panicUnsupported("a template uses the macro `%s`", key)
	} else if macro != nil {
		return j.translateValue(macro)
	}
	if x, ok := d.translateDateName(key); ok {
		return x
	}
	switch key {
	case "run_id":
		return expr{kind: ir.KindString, code: key}
	case "task_instance":
		return newNameExpr("ti")
	case "task_instance_key_str":
		return expr{kind: ir.KindString, code: `"{{ dag_id }}__{{ task_id }}__{{ ` + j.translateGlobal("ds_nodash").code + ` }}"`}
	case "test_mode":
		return newConstant(false)
	case "exception":
		return expr{kind: ir.KindString, code: "failure.error", isUntrusted: true}
	}
	return newNameExpr(key)
}

// builtinAttributes contains the attributes of Airflow's objects that are names in the language.
var builtinAttributes = map[string]string{
	"dag.dag_id": "dag_id", "task.dag_id": "dag_id", "ti.dag_id": "dag_id", "dag_run.dag_id": "dag_id",
	"task.task_id": "task_id", "ti.task_id": "task_id", "ti.run_id": "run_id", "dag_run.run_id": "run_id", "dag_run.run_type": "run_type",
	"ti.try_number": "try_number", "ti.map_index": "map_index",
}

func (j jinjaTranslator) translateAttribute(x expr, key string) expr {
	if x.kind == ir.KindTime {
		return j.translateTimeField(x, key)
	} else if x.kind != kindName {
		return x.selectMember(key)
	}
	path := x.code + "." + key
	switch builtinName := builtinAttributes[path]; {
	case builtinName == "try_number" || builtinName == "map_index":
		return expr{kind: ir.KindInt, code: builtinName}
	case builtinName == "task_id" && j.hasFailureContext:
		return expr{kind: ir.KindString, code: "failure.task_id"}
	case builtinName != "":
		return expr{kind: ir.KindString, code: builtinName}
	case path == "dag_run.conf":
		conf := newNameExpr(path)
		conf.isSet = j.dag.buildConfTest
		return conf
	case path == "task.owner":
		return j.translateValue(j.Settings.get("owner"))
	case path == "dag.timezone":
		return newConstant(j.dag.location.String())
	}
	switch x.code {
	case "params":
		return j.translateParam(key)
	case "dag_run.conf":
		return j.translateConfKey(key)
	case "var.value":
		return newVariableExpr(key)
	case "var.json":
		return formatExpr(ir.KindAny, "fromJSON(%s)", newVariableExpr(key)).inheritTaint(newVariableExpr(key))
	case "conn":
		return newNameExpr("conn:" + key)
	case "dag_run", "ti":
		if timeExpr, ok := j.dag.translateDateName(key); ok && timeExpr.kind == ir.KindTime {
			return timeExpr
		}
	}
	if id, ok := strings.CutPrefix(x.code, "conn:"); ok {
		return translateConnectionField(id, key)
	}
	return newNameExpr(path)
}

// hasFallback reports whether Airflow can render the template if it has no translation.
func (j jinjaTranslator) hasFallback() bool {
	return !j.dag.file.options.NativeOnly
}

// translateConfKey translates dag_run.conf[key]. The conf of a scheduled run has no key, but a param has its default,
// so only Airflow can render a key that is also a param.
func (j jinjaTranslator) translateConfKey(key string) expr {
	if j.hasFallback() && slices.ContainsFunc(j.dag.Params, func(p param) bool { return p.Name == key }) {
		panicUnsupported("a template reads a key of `dag_run.conf` that is also a param")
	}
	return j.dag.translateConf(key)
}

func translateConnectionField(id, key string) expr {
	switch key {
	case "host", "login", "password", "schema", "port", "uri":
		return newConnectionExpr(id).selectMember(key)
	case "extra_dejson":
		return newConnectionExpr(id).selectMember("extra")
	case "extra":
		return formatExpr(ir.KindString, "toJSON(%s)", newConnectionExpr(id).selectMember("extra")).inheritTaint(newConnectionExpr(id))
	}
	panicUnsupported("a template reads `%s` of a connection", key)
	return expr{}
}

// arguments contains the arguments of a call in a template.
type arguments struct {
	positional []expr
	named      map[string]expr
}

func (j jinjaTranslator) translateArguments(n *jinjaNode) arguments {
	if n.child("dyn_args") != nil || n.child("dyn_kwargs") != nil {
		panicUnsupported("a template spreads the arguments of a call")
	}
	args := arguments{j.translateExprs(n.Children["args"]), map[string]expr{}}
	for _, keyword := range n.Children["kwargs"] {
		args.named[keyword.Name] = j.translateExpr(keyword.child("value"))
	}
	return args
}

// bindTo returns the arguments in the order of these parameters, with nil for those that are absent.
func (a arguments) bindTo(names ...string) []expr {
	if len(a.positional) > len(names) {
		panicUnsupported("a call in a template has more arguments than can be translated")
	}
	list := slices.Concat(a.positional, slices.Repeat([]expr{newConstant(nil)}, len(names)-len(a.positional)))
	for key, x := range a.named {
		if !slices.Contains(names, key) {
			panicUnsupported("a call in a template has the argument `%s`", key)
		}
		list[slices.Index(names, key)] = x
	}
	return list
}

func (x expr) isNil() bool { return x.isConstant && x.value == nil }

func (j jinjaTranslator) translateCall(n *jinjaNode) expr {
	callee, args := n.child("node"), j.translateArguments(n)
	if callee.Type != "Getattr" {
		return j.translateFunction(j.translateExpr(callee).code, args)
	}
	switch x := j.translateExpr(callee.child("node")); {
	case x.kind == ir.KindTime:
		return j.translateTimeMethod(x, callee.Name, args)
	case callee.Name == "get":
		return j.translateGet(x, args.bindTo("key", "default"))
	case strings.HasPrefix(x.code, "conn:") && callee.Name == "get_uri":
		return j.translateAttribute(x, "uri")
	case x.kind == kindName:
		return j.translateFunction(x.code+"."+callee.Name, args)
	default:
		return j.translateMethod(x, callee.Name, args)
	}
}

func (j jinjaTranslator) translateGet(x expr, args []expr) expr {
	key := requireConstant[string](args[0])
	switch {
	case x.code == "conn" && args[1].isNil(), x.code == "var.value" && args[1].isNil(), x.code == "var.json" && args[1].isNil():
		return j.translateAttribute(x, key)
	case x.code == "var.json":
		return newConditional(newComparison(makeNullable(newVariableExpr(key)), "==", newConstant(nil)), args[1], j.translateAttribute(x, key))
	case x.names != nil && !slices.Contains(x.names, key):
		return args[1]
	}
	return withDefault(j.translateAttribute(x, key), args[1])
}

func (j jinjaTranslator) translateFunction(path string, args arguments) expr {
	switch path {
	case "ti.xcom_pull":
		return j.translatePull(args.bindTo("task_ids", "dag_id", "key", "default"))
	case "ti.xcom_push":
		list := args.bindTo("key", "value")
		j.recordPush(requireConstant[string](list[0]), list[1])
		return newConstant(nil)
	case "macros.ds_add":
		list := args.bindTo("ds", "days")
		return formatExpr(ir.KindString, "ds_add(%s, %s)", list[0], list[1]).inheritTaint(list[0])
	case "macros.ds_format":
		list := args.bindTo("ds", "input_format", "output_format")
		return formatExpr(ir.KindString, "ds_format(%s, %s, %s)", list[0], list[1], list[2]).inheritTaint(list[0])
	case "macros.timedelta":
		return translateTimedelta(args)
	case "macros.datetime.strptime":
		list := args.bindTo("text", "format")
		return j.dag.parseTime(formatExpr(ir.KindString, "ds_format(%s, %s, %s)", list[0], list[1], quote(wallClockLayout)), "UTC")
	case "macros.json.dumps":
		return formatExpr(ir.KindString, "toJSON(%s)", args.bindTo("value")[0]).inheritTaint(args.positional...)
	case "range":
		return translateRange(args)
	}
	panicUnsupported("a template calls `%s`", path)
	return expr{}
}

func translateRange(args arguments) expr {
	list := args.bindTo("start", "stop", "step")
	if list[1].isNil() {
		list[1] = list[0]
		list[0] = newConstant(0)
	}
	if list[2].isNil() && (!list[0].isConstant || !list[1].isConstant) {
		return newInfix(ir.KindList, list[0], "..", newArithmetic(list[1], "-", newConstant(1)))
	}
	var items []expr
	stop, step := requireConstant[int](list[1]), requireConstant[int](list[2].orElse(newConstant(1)))
	for n := requireConstant[int](list[0]); step > 0 && n < stop || step < 0 && n > stop; n += step {
		items = append(items, newConstant(n))
		if len(items) > maxUnrolledIterations {
			panicUnsupported("a template loops more than %d times", maxUnrolledIterations)
		}
	}
	return newList(items...)
}

func (j jinjaTranslator) translatePull(args []expr) expr {
	if !args[1].isNil() && args[1].value != j.dag.ID && args[1].code != "dag_id" {
		panicUnsupported("a template pulls an XCom from another dag")
	}
	key := requireConstant[string](args[2].orElse(newConstant(returnValue)))
	pullFrom := func(id string) expr {
		if x := j.translateXCom(id, key); args[3].isNil() {
			return x
		}
		return withDefault(j.translateXCom(id, key), args[3])
	}
	switch ids := args[0]; {
	case ids.items != nil:
		var items []expr
		for _, id := range ids.items {
			items = append(items, pullFrom(requireConstant[string](id)))
		}
		return newList(items...)
	case !ids.isNil():
		return pullFrom(requireConstant[string](ids))
	case j.dag.isFirstPass:
		return pullFrom("")
	}
	ids := j.findPullSources(key)
	if len(ids) > 1 {
		panicUnsupported("a template pulls `%s` from whichever of %s ended last", key, strings.Join(ids, " and "))
	}
	return pullFrom(append(ids, j.ID)[0])
}
