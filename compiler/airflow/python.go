package airflow

import (
	"cmp"
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/actions/python"
)

func requireFunction(d *pythonValue) *pythonCode {
	if !d.isKind("function") {
		panicUnsupported("it calls %s", cmp.Or(d.asText(), "something that is not a function"))
	}
	return d.Code
}

func translatePython(t *task) {
	c := requireFunction(t.takeArgument("python_callable"))
	switch {
	case t.isInstanceOf("ShortCircuitOperator"):
		t.role = ir.RoleShortCircuit
		t.setActionKey("ignore_downstream_trigger_rules", t.takeArgument("ignore_downstream_trigger_rules"))
	case t.isInstanceOf("BranchMixIn") || t.isInstanceOf("BranchPythonOperator") || strings.Contains(t.Operator, "Branch"):
		t.role = ir.RoleBranch
	case t.isInstanceOf("BashOperator") && c.Constant.isKind("text") && t.Expand == nil:
		t.takeArgument("python_callable", "op_args", "op_kwargs", "task_id", "kwargs_to_upstream", "bash_command")
		t.args = append(t.args, field{"bash_command", c.Constant})
		t.summary = c.Doc
		translateBash(t)
		return
	}
	t.takeArgument("task_id", "kwargs_to_upstream", "multiple_outputs", "templates_exts", "bash_command", "definition_name", "uri")
	if c.Returns || t.isInstanceOf("BashOperator") {
		t.xcoms = xcomSet{typeName: "any", hasMultipleOutputs: t.Settings.get("multiple_outputs").isSet()}
	}
	s := t.newScript()
	call := s.bindArguments(c)
	if call.canInline(s, c) {
		s.inlineBody(c, call)
	} else {
		s.addDefinition(c)
		s.finishWithReturn(s.formatShimCall(c, call))
	}
	translateInterpreter(t)
	t.summary = c.Doc
	if t.action.get("env") == "" {
		t.function = strings.TrimLeft(c.Name, "_")
	}
}

// translateInterpreter translates the arguments of the operators that run another Python.
func translateInterpreter(t *task) {
	t.setActionKey("interpreter", t.takeArgument("python"))
	t.setActionKey("env", t.takeArgument("env_vars"))
	if requirements := t.takeArgument("requirements"); strings.Contains(t.Operator, "Virtualenv") {
		packageNames := strings.Fields(strings.Join(t.requireLiterals(requirements, "a requirement"), " "))
		t.addNote("the virtual environment is left out: set `requirements` to %s", cmp.Or(strings.Join(packageNames, ", "), "what it needs"))
		t.takeArgument("python_version", "system_site_packages", "pip_install_options", "index_urls", "index_urls_from_connection_ids", "venv_cache_path")
	}
	t.takeArgument("serializer", "use_dill", "expect_airflow", "expect_pendulum")
}

// callArguments contains the arguments that a task passes to its function.
type callArguments struct {
	// named contains the keyword arguments. mappedNames contains the names of the mapped parameters.
	named       fields
	mappedNames []string
	// positional contains the arguments that match no known parameter.
	positional []*pythonValue
	// unpackedArgs contains the task's parameters that are whole lists or dicts of arguments, as "*args" or "**kwargs".
	unpackedArgs keyValues
	templates    *pythonValue
}

// bindArguments matches the task's arguments to the parameter names of c where possible.
func (s *scriptBuilder) bindArguments(c *pythonCode) callArguments {
	t := s.task
	boundArgs := callArguments{named: slices.Clone(c.Preset), templates: t.takeArgument("templates_dict")}
	args, kwargs := t.takeArgument("op_args"), t.takeArgument("op_kwargs")
	for _, variadic := range (fields{{"*", args}, {"**", kwargs}}) {
		if d := variadic.Value; d != nil && !d.isKind("list") && !d.isKind("map") {
			boundArgs.unpackedArgs.set(variadic.Name, s.formatArgument(map[string]string{"*": "args", "**": "kwargs"}[variadic.Name], d))
		}
	}
	if args.isKind("list") {
		boundArgs.positional = args.Items
		if len(args.Items) <= len(c.Params) && !slices.ContainsFunc(c.Params[:len(args.Items)], func(p parameter) bool { return p.Kind != "positional_or_keyword" }) {
			for i, item := range args.Items {
				boundArgs.named = append(boundArgs.named, field{c.Params[i].Name, item})
			}
			boundArgs.positional = nil
		}
	}
	if kwargs.isKind("map") {
		boundArgs.named = append(slices.DeleteFunc(boundArgs.named, func(f field) bool { return kwargs.Fields.get(f.Name) != nil }), kwargs.Fields...)
	}
	if t.Expand != nil && (t.isInstanceOf("DecoratedOperator") || t.isInstanceOf("DecoratedSensorOperator")) {
		for _, arg := range t.Expand.Args {
			if arg.Name == "" {
				boundArgs.unpackedArgs.set("**", "item")
			} else {
				boundArgs.mappedNames = append(boundArgs.mappedNames, arg.Name)
			}
		}
	}
	for i, p := range c.Params {
		// A default without source text is passed as an argument.
		if p.Default != nil && p.HasComputedDefault && !p.InContext && i >= len(boundArgs.positional) && !boundArgs.hasArgument(p.Name) {
			boundArgs.named = append(boundArgs.named, field{p.Name, p.Default})
		}
	}
	return boundArgs
}

func (c callArguments) hasArgument(name string) bool {
	return c.named.get(name) != nil || slices.Contains(c.mappedNames, name)
}

// plainContextNames contains the names of Airflow's context that a function can be given as plain arguments.
var plainContextNames = []string{"ds", "ds_nodash", "ts", "ts_nodash", "run_id", "task_instance_key_str"}

// canInline reports whether the body of f can be the task's script, without the shim.
func (c callArguments) canInline(s *scriptBuilder, f *pythonCode) bool {
	t := s.task
	variables, connections := t.dag.file.listImportReads(f)
	if !f.CanInline || len(c.positional)+len(c.unpackedArgs)+len(f.Pulls)+len(f.Pushes)+len(variables)+len(connections) > 0 || t.isInstanceOf("BashOperator") ||
		t.role == ir.RoleShortCircuit || t.role == ir.RoleSensor || t.Operator == "_AssetMainOperator" {
		return false
	}
	for _, use := range f.Airflow {
		if key, _ := strings.CutPrefix(use, "context."); !slices.Contains(plainContextNames, key) {
			return false
		}
	}
	declared := map[string]bool{}
	for _, p := range f.Params {
		declared[p.Name] = true
		fromContext := p.InContext && !c.hasArgument(p.Name)
		if strings.HasPrefix(p.Kind, "var_") || fromContext && !slices.Contains(plainContextNames, p.Name) ||
			!fromContext && !c.hasArgument(p.Name) && p.Default == nil || toIdentifier(p.Name) != p.Name || p.Name == "ctx" {
			return false
		}
	}
	return !slices.ContainsFunc(c.named, func(arg field) bool { return !declared[arg.Name] })
}

// inlineBody emits the body of f as the task's script.
func (s *scriptBuilder) inlineBody(f *pythonCode, c callArguments) {
	s.addDependencies(f)
	for _, p := range f.Params {
		switch supplied := c.named.get(p.Name); {
		case slices.Contains(c.mappedNames, p.Name):
		case supplied == nil && p.InContext:
			s.addAssignment(p.Name, s.passValue(p.Name, s.task.newJinjaTranslator().translateGlobal(p.Name)))
		default:
			s.addAssignment(p.Name, s.formatArgument(p.Name, cmp.Or(supplied, p.Default)))
		}
	}
	s.lines = append(s.lines, f.Body)
	s.writeAction()
}

// formatShimCall returns a call of f through the shim, which passes Airflow's context.
func (s *scriptBuilder) formatShimCall(f *pythonCode, c callArguments) string {
	t := s.task
	s.usesShim = true
	args := []string{f.Name}
	for _, item := range c.positional {
		args = append(args, s.formatArgument("arg", item))
	}
	if c.unpackedArgs.get("*") != "" {
		args = append(args, "*"+c.unpackedArgs.get("*"))
	}
	if c.templates != nil {
		s.options.set("templates", s.formatArgument("templates", c.templates))
	}
	for _, key := range c.mappedNames {
		p := &t.params[slices.IndexFunc(t.params, func(p argument) bool { return p.isMapped && p.name == toIdentifier(key) })]
		if slices.Contains(s.definedNames, p.name) {
			p.name = s.findUnusedName(p.name)
		}
		args = append(args, key+"="+p.name)
	}
	for _, arg := range c.named {
		if python.IsName(arg.Name) {
			args = append(args, arg.Name+"="+s.formatArgument(arg.Name, arg.Value))
		} else {
			args = append(args, "**{"+quote(arg.Name)+": "+s.formatArgument(arg.Name, arg.Value)+"}")
		}
	}
	if c.unpackedArgs.get("**") != "" {
		args = append(args, "**"+c.unpackedArgs.get("**"))
	}
	if t.Operator == "_AssetMainOperator" && slices.ContainsFunc(f.Params, func(p parameter) bool { return p.Name != "context" && p.Default == nil }) {
		panicUnsupported("its function takes assets as arguments")
	}
	method := "call"
	switch {
	case t.isInstanceOf("BashOperator"):
		method = "bash"
		if strings.Contains(f.Body, "{{") {
			panicUnsupported("it builds a Jinja template in Python")
		} else if t.args.get("skip_on_exit_code").isKind("list") {
			t.takeArgument("skip_on_exit_code")
		}
		translateEnvironment(t, f.Original)
		t.setActionKey("cwd", t.takeArgument("cwd"))
	case t.role == ir.RoleSensor:
		method = "poke"
	case t.role == ir.RoleShortCircuit:
		method = "holds"
		t.xcoms = xcomSet{isDropped: true}
	}
	return shimTask + "." + method + "(" + strings.Join(args, ", ") + ")"
}

// translateCustomOperator runs the user's operator class on the shim's replacement for its base class.
func translateCustomOperator(t *task) {
	method := map[string]string{"BaseOperator": "execute", "BaseSensorOperator": "poke", "BaseBranchOperator": "choose_branch"}[t.Operator]
	if method == "" || !t.Custom.isKind("function") {
		panicUnsupported("%s changes how %s runs", t.Class, t.Operator)
	}
	if method == "choose_branch" {
		t.role = ir.RoleBranch
	}
	t.xcoms.typeName = "any"
	s, c := t.newScript(), t.Custom.Code
	s.usesShim = true
	s.addDefinition(c)
	var args []string
	for _, arg := range slices.Clone(t.args) {
		args = append(args, arg.Name+"="+s.formatArgument(arg.Name, t.takeArgument(arg.Name)))
	}
	instance := c.Name + ".restore"
	if t.Expand != nil {
		instance = c.Name // Airflow also instantiates each element's operator at run time.
	}
	call := "call"
	if method == "poke" {
		call = method
	}
	s.finishWithReturn(shimTask + "." + call + "(" + instance + "(" + strings.Join(args, ", ") + ")." + method + ", " + shimTask + ".context)")
	t.function = strings.TrimSuffix(c.Name, "Operator")
}
