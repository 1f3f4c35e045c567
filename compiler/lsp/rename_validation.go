package lsp

import (
	"encoding/json"
	"slices"
	"strings"

	"dagc/compiler/internal/expand"
	"dagc/compiler/internal/symbols"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

// This file rejects renames that would leave a reference to the old name without causing a compile error.

func (r *renamePlan) checkKind() error {
	switch symbol := r.target.Symbol; {
	case symbol.Def.Source == nil || symbol.Kind == symbols.Builtin || isEmbedded(symbol.Def):
		return newRequestError("`%s` is part of dagc, and cannot be renamed", symbol.Name)
	case symbol.Kind == symbols.Pool:
		return newRequestError("the pool `%s` may also be named by strings and by a server's settings, so it must be changed by hand", symbol.Name)
	case symbol.Kind == symbols.Field:
		return newRequestError("the field `%s` is also named by the scripts, queries and files that give or take the record, which dagc cannot rewrite", symbol.Name)
	}
	return nil
}

func (r *renamePlan) checkOccurrences() error {
	for _, use := range r.sortedUses() {
		path := use.Span.Source.Path
		switch u := r.units[path]; {
		case !containsLiteralName(use) || use.Symbol.Name != r.target.Symbol.Name || u != nil && !r.defs[newSpanKey(use.Span)] && isDataString(u.Syntax, use):
			return newRequestError("the name `%s` is computed at %s, so it must be changed by hand", use.Symbol.Name, formatLocation(use.Span))
		case isEmbedded(use.Span):
			return newRequestError("`%s` is used by %s, which is part of dagc", use.Symbol.Name, path)
		case r.defs[newSpanKey(use.Span)] && (u == nil || r.findRoot(path) == "" && len(u.Dags) == 0):
			return newRequestError("%s is outside the workspace, so the files that import it are not known", path)
		}
	}
	return nil
}

// isDataString reports whether use refers to a task by a string that may have other uses, such as an element
// of a list in a `let`.
func isDataString(file *lang.File, use symbols.Use) bool {
	offset := int(use.Span.Start)
	if _, quoted := unquoteSpan(use.Span); !quoted || use.Symbol.Kind != symbols.Task && use.Symbol.Kind != symbols.Group {
		return false
	}
	n, token := findEnclosingPath(file, offset), findTokenAt(file.Tokens, offset)
	switch n.innermost().(type) {
	case *lang.Assign, *lang.Mock, *lang.Real, *lang.Fail:
		return false
	}
	return !n.isFlowStep(offset) && !token.peek(-2).Is("task")
}

// checkUnresolved rejects a name that also occurs where the compiler could not resolve it: near an error, or
// in a branch that is not taken.
func (r *renamePlan) checkUnresolved() error {
	name, resolved := r.target.Symbol.Name, map[spanKey]bool{}
	for _, u := range r.affectedUnits {
		for _, use := range u.Index.Uses {
			resolved[newSpanKey(use.Span)] = true
		}
	}
	// findUnresolved returns the first unresolved occurrence within bounds, or the zero Span.
	findUnresolved := func(file *lang.File, bounds diag.Span) diag.Span {
		for t := range allTokens(file.Tokens) {
			text, _ := unquoteSpan(t.Span)
			matchesName := text == name || t.Kind == lang.StringLiteral && slices.Contains(strings.Split(text, "."), name) ||
				(t.Kind == lang.Invalid || t.Literal != nil && len(t.Literal.InterpolationErrors) > 0) && containsWord(t.Text, name)
			if matchesName && bounds.Start <= t.Span.Start && t.Span.End <= bounds.End && !resolved[newSpanKey(t.Span)] {
				return t.Span
			}
		}
		return diag.Span{}
	}
	for _, u := range r.affectedUnits {
		fileSpan := u.Syntax.Source.Span(0, len(u.Syntax.Source.Text))
		if u.Diagnostics.HasErrors() {
			if location := findUnresolved(u.Syntax, fileSpan); location.Source != nil || len(u.Syntax.Stmts) == 0 {
				return newRequestError("fix the errors in %s first: they hide what `%s` means there", u.Path, name)
			}
		}
		for span := range u.Index.Unchecked {
			if owner := r.units[span.Source.Path]; owner != nil && strings.Contains(span.Text(), name) {
				if location := findUnresolved(owner.Syntax, span); location.Source != nil {
					return newRequestError("`%s` also occurs at %s, in code that is not compiled with the current values, so it must be changed by hand", name, formatLocation(location))
				}
			}
		}
	}
	return nil
}

// checkForeignCode rejects a name that is also used by code that the compiler does not resolve: Python, the
// output of a script, or another dag.
func (r *renamePlan) checkForeignCode() error {
	symbol := r.target.Symbol
	if symbol.Kind == symbols.Parameter {
		return r.checkPythonParameter()
	}
	ownerDags := map[string]bool{} // The dags that may have the symbol.
	for _, u := range r.affectedUnits {
		for _, d := range u.Dags {
			ownerDags[d.ID] = true
		}
	}
	for _, u := range r.allUnits {
		for _, d := range u.Dags {
			for t, location := range d.TasksAndHooks() {
				if reason := describeForeignUse(symbol, d, t, ownerDags); reason != "" {
					return newRequestError("the task at %s %s, so `%s` must be changed by hand", formatLocation(location), reason, symbol.Name)
				}
			}
		}
	}
	return nil
}

// describeForeignUse describes how t depends on the name of symbol, or returns "".
func describeForeignUse(symbol symbols.Symbol, d *expand.Dag, t *ir.Task, ownerDags map[string]bool) string {
	var target string
	if expand.IsCrossDagAction(t.Action) {
		_ = json.Unmarshal(t.Fields[t.Action].Value, &target) // An id that is computed names no dag here.
	}
	fieldContainsName := func(key string) bool {
		data, _ := json.Marshal(t.Fields[key]) // An expression always has a JSON form.
		return containsWord(strings.NewReplacer(`\n`, " ", `\t`, " ").Replace(string(data)), symbol.Name)
	}
	isOwner, targetsOwner := ownerDags[d.ID], ownerDags[target]
	switch symbol.Kind {
	case symbols.Dag:
		if target == symbol.Name {
			return "names this dag"
		}
	case symbols.Param:
		if targetsOwner && fieldContainsName("params") || isOwner && t.Action == "python" && fieldContainsName("python") && containsWord(string(t.Fields["python"].Value), "params") {
			return "names this param in its own code or keys"
		}
	case symbols.Task, symbols.Group, symbols.Template:
		if targetsOwner && fieldContainsName("task") {
			return "waits for this task"
		}
		if isOwner && slices.Contains(strings.Split(t.ID, "."), symbol.Name) && followsOpaqueBranch(d, t) {
			return "is chosen by a branch that gives its id during the run"
		}
	default:
	}
	return ""
}

func followsOpaqueBranch(d *expand.Dag, t *ir.Task) bool {
	for i, branch := range d.Tasks {
		if branch.Role == ir.RoleBranch && slices.Contains(t.Upstream, branch.ID) && (branch.Action != "value" || d.SourceInfos[i].Choices == nil) {
			return true
		}
	}
	return false
}

// checkPythonParameter rejects a parameter that Python receives by name.
func (r *renamePlan) checkPythonParameter() error {
	symbol := r.target.Symbol
	decl, ok := findEnclosingPath(r.units[symbol.Def.Source.Path].Syntax, int(symbol.Def.Start)).innermost().(*lang.TaskDecl)
	if !ok || decl.Body == nil {
		return nil
	}
	for _, stmt := range decl.Body.Stmts {
		assign, ok := stmt.(*lang.Assign)
		if !ok || !strings.HasPrefix(assign.Key.Name, "python") {
			continue
		}
		if body, isLiteral := assign.Value.(*lang.String); !isLiteral || assign.Key.Name != "python" || containsWord(body.Verbatim, symbol.Name) {
			return newRequestError("the Python at %s receives `%s` by that name, so it must be changed by hand", formatLocation(assign.Span()), symbol.Name)
		}
	}
	return nil
}
