package doctor

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/action"
)

// checkState reports the variables, secrets and connections that tasks need and that do not exist. It sets the
// connections of each task's try.
func (c *checker) checkState(ctx context.Context, tasks []*task) error {
	for _, t := range tasks {
		if err := c.checkVaultEntries(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkVaultEntries(ctx context.Context, t *task) error {
	namedConns := t.listNamedConns()
	needs := ir.Needs{Vars: t.Needs.Vars, Secrets: t.Needs.Secrets, Conns: slices.Concat(t.Needs.Conns, namedConns)}
	for _, mapping := range t.mappings {
		needs.Vars = slices.Concat(needs.Vars, mapping.Needs.Vars)
		needs.Secrets = slices.Concat(needs.Secrets, mapping.Needs.Secrets)
		needs.Conns = slices.Concat(needs.Conns, mapping.Needs.Conns)
	}
	values, err := c.Service.Vault().Lookup(ctx, needs)
	if err != nil {
		return err
	}
	t.try.Conns = values.Conns
	for _, name := range needs.Vars {
		if _, exists := values.Vars[name]; !exists && !t.isOptional("vars", name) {
			c.addError(t.locateText(name), "missing-variable", "the variable `%s` is not set", name).
				Helpf("set it with `dagc variables set %s VALUE`, or give a default with `??`", name)
		}
	}
	for _, name := range needs.Secrets {
		if _, exists := values.Secrets[name]; !exists && !t.isOptional("secrets", name) {
			c.addError(t.locateText(name), "missing-secret", "the secret `%s` is not set", name).
				Helpf("set it with `dagc secrets set %s`", name)
		}
	}
	for _, name := range needs.Conns {
		if _, exists := values.Conns[name]; !exists && (slices.Contains(namedConns, name) || !t.isOptional("conns", name)) {
			c.addError(t.locateText(name), "missing-connection", "there is no connection `%s`", name).
				Helpf("add it with `dagc connections add %s --conn-uri URI`", name)
		}
	}
	return nil
}

// listConnectionKeyValues returns the names and URIs in the task's keys of the Connection form.
func (t *task) listConnectionKeyValues() (texts []string) {
	if t.action == nil {
		return nil
	}
	for _, key := range t.action.Keys {
		if key.Form == action.Connection && t.try.Has(key.Name) {
			texts = append(texts, t.try.String(key.Name))
		}
	}
	return texts
}

// listNamedConns returns the connections that the task's keys name, as opposed to those that its expressions read.
func (t *task) listNamedConns() []string {
	names := slices.DeleteFunc(t.listConnectionKeyValues(), action.IsURI)
	if t.action != nil && t.action.Access != nil && t.action.Access.ListNamedConns != nil {
		names = append(names, t.action.Access.ListNamedConns(t.try)...)
	}
	return names
}

// isOptional reports whether every read of the entry name of collection, such as `vars`, tolerates its absence.
func (t *task) isOptional(collection, name string) bool {
	code := t.joinExpressions()
	quotedName := regexp.QuoteMeta(name)
	if regexp.MustCompile(`"` + quotedName + `" (not )?in ` + collection + `\b`).MatchString(code) {
		return true
	}
	readPattern := regexp.MustCompile(`\b` + collection + `(?:\.` + quotedName + `\b|\["` + quotedName + `"\])` +
		`((?:\.\w+|\["[^"]*"\])*(?:\)* \?\?|\?\.))?`)
	return !slices.ContainsFunc(readPattern.FindAllStringSubmatch(code, -1), func(match []string) bool { return match[1] == "" })
}

// joinExpressions returns the code of the task's expressions, which is in canonical layout, one on each line.
func (t *task) joinExpressions() string {
	expressions := slices.Collect(maps.Values(t.Fields))
	for _, arg := range t.Args {
		expressions = append(expressions, arg.Value)
	}
	for _, mapping := range t.mappings {
		expressions = append(expressions, mapping.Each...)
	}
	for _, optional := range []*ir.Expr{t.When, t.Label, t.OutletPartition, t.Sources} {
		if optional != nil {
			expressions = append(expressions, *optional)
		}
	}
	var code strings.Builder
	for i := 0; i < len(expressions); i++ {
		code.WriteString(expressions[i].Code + "\n")
		for _, part := range expressions[i].Parts {
			if part.Interpolation != nil {
				expressions = append(expressions, *part.Interpolation)
			}
		}
	}
	return code.String()
}
