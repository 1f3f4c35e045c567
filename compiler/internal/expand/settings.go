package expand

import (
	"slices"
	"strings"
	"time"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/compiler/keyschema"
	"dagc/lang"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// setting is one `key = value`.
type setting struct {
	*lang.Assign
	scope *scope
	// inlined is scope with a task's parameters expanded, for its hooks,
	// which have parameters of their own.
	inlined *scope
	// isDefault marks a key that many tasks share.
	isDefault bool
	// constant and hooks cache the evaluated value. After an error, checked is set and constant is the key's
	// default.
	constant value.Value
	hooks    *hookList
	checked  bool
}

// settings is a list of keys, in which the first of a name wins.
type settings []*setting

func (list settings) get(name string) *setting {
	for _, s := range list {
		if s.Key.Name == name {
			return s
		}
	}
	return nil
}

func (u *unit) addSetting(list *settings, s *setting) {
	if first := list.get(s.Key.Name); first != nil {
		u.errorf(s.scope.frame, s.Key.Span(), "duplicate-key", "`%s` is set twice", s.Key.Name).AddRelated(first.Key.Span(), "first set here")
		return
	}
	const maxKeys = 1000 // Far more than exist, and few enough to search one by one.
	if len(*list) < maxKeys {
		*list = append(*list, s)
	}
}

// addBlock adds the keys of a block, which must have nothing else.
func (u *unit) addBlock(list *settings, block *lang.Block, s, inlined *scope) {
	for _, stmt := range block.Stmts {
		switch stmt := stmt.(type) {
		case *lang.Assign:
			u.addSetting(list, &setting{Assign: stmt, scope: s, inlined: inlined})
		case *lang.BadStmt:
		default:
			u.Skipped[stmt.Span()] = true
			if flow, ok := stmt.(*lang.Flow); ok && len(flow.Steps) == 1 {
				if key, ok := flow.Steps[0].Expr.(*lang.Ident); ok {
					problem := u.errorf(s.frame, key.Span(), "syntax", "`%s` has no value", key.Name)
					u.Suggest(problem, key.Name, u.allKeys)
					problem.Helpf("a key is written `key = value`").Fix = nil
					continue
				}
			}
			u.errorf(s.frame, firstLine(stmt.Span()), "misplaced", "only `key = value` is allowed in this block")
		}
	}
}

// addLayer adds the keys of block to list, with lower precedence than the existing keys.
func (u *unit) addLayer(list *settings, block *lang.Block, s, inlined *scope) {
	if block == nil {
		return
	}
	var layer settings
	u.addBlock(&layer, block, s, inlined)
	if *list == nil {
		*list = layer
		return
	}
	for _, s := range layer {
		if list.get(s.Key.Name) == nil {
			*list = append(*list, s)
		} else {
			u.Skipped[s.Span()] = true
		}
	}
}

func keySymbol(key *keyschema.Key) symbols.Symbol {
	return symbols.Symbol{Name: key.Name, Kind: symbols.Key, Type: key.Type, Doc: key.Doc}
}

func actionKeySymbol(key *action.Key) symbols.Symbol {
	return symbols.Symbol{Name: key.Name, Kind: symbols.Key, Type: key.Type, Doc: key.Doc}
}

// readDeclarationKeys returns the keys in body, and reports each that table lacks. owner names the declaration's kind.
func readDeclarationKeys(u *unit, s *scope, body *lang.Block, owner string, table keyschema.Table) settings {
	var list settings
	u.addBlock(&list, body, s, s)
	for _, setting := range list {
		if key := table.Lookup(setting.Key.Name); key != nil {
			u.Index.Add(setting.Key.Span(), keySymbol(key))
		} else {
			u.reportUnknownKey(setting, owner, func() []symbols.Symbol { return tableSymbols(table) })
		}
	}
	return list
}

func tableSymbols(table keyschema.Table) []symbols.Symbol {
	list := make([]symbols.Symbol, len(table))
	for i, key := range table {
		list[i] = keySymbol(key)
	}
	return list
}

// findActionsWithKey returns the actions that have a key.
func (u *unit) findActionsWithKey(name string) []*action.Action {
	return slices.DeleteFunc(u.Actions.All(), func(a *action.Action) bool { return a.Key(name) == nil })
}

func (u *unit) isKey(name string) bool {
	return keyschema.Task.Lookup(name) != nil || len(u.findActionsWithKey(name)) > 0
}

// allKeys returns every key that some task may have.
func (u *unit) allKeys() []symbols.Symbol {
	list := tableSymbols(keyschema.Task)
	for _, a := range u.Actions.All() {
		for i, key := range a.Keys {
			if !slices.ContainsFunc(list, func(s symbols.Symbol) bool { return s.Name == key.Name }) {
				list = append(list, actionKeySymbol(&a.Keys[i]))
			}
		}
	}
	return list
}

// reportUnknownKey reports a key that is none of the candidates of its block.
func (u *unit) reportUnknownKey(s *setting, owner string, candidates func() []symbols.Symbol) {
	name := s.Key.Name
	u.Skipped[s.Span()] = true
	d := u.errorf(s.scope.frame, s.Key.Span(), "unknown-key", "%s has no key `%s`", owner, name)
	u.Suggest(d, name, candidates)
	var actions []string
	for _, a := range u.findActionsWithKey(name) {
		actions = append(actions, "`"+a.Name()+"`")
	}
	switch replacement := keyschema.AirflowAliases[name]; {
	case replacement != "" && slices.ContainsFunc(candidates(), func(s symbols.Symbol) bool { return s.Name == replacement }):
		d.Helpf("did you mean `%s`?", replacement).ProposeFix(replacement)
	case owner == "a dag" && u.isKey(name):
		d.Helpf("it is a key of tasks: put it in a task, or in `defaults { … }`").Fix = nil
	case isGroupKey(name):
		d.Helpf("it is a key of a group: put it after the group's call, or directly in the group's block").Fix = nil
	case len(actions) > 0:
		d.Helpf("it goes with %s", strings.Join(actions, " or ")).Fix = nil
	case owner != "a dag" && keyschema.Dag.Lookup(name) != nil:
		d.Helpf("it is a key of the dag itself").Fix = nil
	}
}

// evaluateConstantKey returns the compile-time value of a setting, or the key's default
// if it is not set or has an error.
func (u *unit) evaluateConstantKey(s *setting, key *keyschema.Key) value.Value {
	if s == nil {
		return key.Default
	}
	if s.checked {
		return s.constant
	}
	s.checked = true
	s.constant = key.Default
	c := u.newChecker(s.scope, nil)
	subject := "`" + key.Name + "`"
	x := c.RequireConstant(c.Value(s.Value), key.Type, subject)
	if x == nil {
		return s.constant
	}
	number, isInt := x.Value.(int)
	duration, isDuration := x.Value.(time.Duration)
	const maxMagnitude = 1_000_000_000
	switch {
	case isInt && (number > maxMagnitude || number < -maxMagnitude):
		c.Errorf(x.Span, "bad-value", "%s must be at most %d", subject, maxMagnitude)
	case isInt && number < key.Min && !key.Signed:
		c.Errorf(x.Span, "bad-value", "%s must be at least %d", subject, key.Min)
	case isDuration && duration < 0:
		c.Errorf(x.Span, "bad-value", "%s cannot be negative", subject)
	case isDuration && duration == 0 && key.Min > 0:
		c.Errorf(x.Span, "bad-value", "%s must be positive", subject).Helpf("leave the key out to have none")
	default:
		s.constant = x.Value
	}
	return s.constant
}

// keyReader reads the compile-time keys of one block.
type keyReader struct {
	*unit
	table keyschema.Table
	find  func(name string) *setting
}

// read returns a key's value, or the zero T if it has none.
func (r keyReader) read[T any](name string) T {
	v, _ := r.evaluateConstantKey(r.find(name), r.table.Lookup(name)).(T)
	return v
}

func (r keyReader) readDuration(name string) ir.Duration {
	return ir.Duration(r.read[time.Duration](name))
}

func (r keyReader) readStrings(name string) []string {
	var list []string
	for _, item := range r.read[[]value.Value](name) {
		list = append(list, item.(string))
	}
	return list
}

// checkDefaults checks the keys of a body's `defaults`, whether or not a task takes them.
func (b *body) checkDefaults() {
	d := b.dag
	for _, s := range b.defaults {
		s.isDefault = true
		name := s.Key.Name
		key := keyschema.Task.Lookup(name)
		actions := d.findActionsWithKey(name)
		c := d.newChecker(s.scope, d)
		switch {
		case d.Actions.Lookup(name) != nil || name == "setups":
			c.Errorf(s.Key.Span(), "misplaced", "`%s` cannot be a default", name).Helpf("to share an action, declare a template and call it")
		case key != nil:
			d.Index.Add(s.Key.Span(), keySymbol(key))
			if key.Type != nil && !key.RunTime {
				d.evaluateConstantKey(s, key)
			} else if key.Type != nil {
				c.Assign(c.Value(s.Value), key.Type, "`"+name+"`")
			}
		case len(actions) > 0:
			d.Index.Add(s.Key.Span(), actionKeySymbol(actions[0].Key(name)))
			if len(actions) > 1 {
				c.Value(s.Value)
			} else {
				checkField(c, actions[0].Key(name), s.Value)
			}
		default:
			d.reportUnknownKey(s, "a task", func() []symbols.Symbol { return b.listDefaultKeys(s) })
		}
	}
}

// lookupDefault returns the nearest default of a key, or nil.
func (b *body) lookupDefault(name string) *setting {
	for {
		if s := b.defaults.get(name); s != nil || b.group == nil {
			return s
		}
		b = b.group.parent
	}
}

// flattenEntities returns the elements of x if it is a list of entities, at any depth, and otherwise x
// itself.
func flattenEntities(x *typecheck.Operand) []*typecheck.Operand {
	if list, ok := x.Value.([]value.Value); ok && len(list) == 0 {
		return nil
	}
	entityList, ok := x.Entity.(typecheck.EntityList)
	if !ok {
		return []*typecheck.Operand{x}
	}
	var all []*typecheck.Operand
	for _, elem := range entityList {
		all = append(all, flattenEntities(elem)...)
	}
	return all
}
