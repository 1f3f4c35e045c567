package typecheck

import (
	"slices"
	"strconv"
	"strings"

	"dagc/lang"
	"dagc/stdlib/value"
)

// unrollMap checks `map(list, body)` once for each element, if body uses the
// element as a name that must be constant, as in `task("load_" + #)`.
// It does so too if the result is constant and the elements have spellings to keep.
// Otherwise it returns nil.
func (cc callChecker) unrollMap(e *lang.Call, list *Operand) *Operand {
	if len(e.Args) != 2 {
		return nil
	}
	body := e.Args[1].Value
	requiresUnrolling := usesElementAsName(body)
	if !requiresUnrolling && (list.Spelling == nil || !list.IsConstant) {
		return nil
	}
	elems, isList := list.Value.([]value.Value)
	if !isList && list.IsConstant {
		return nil
	}
	if len(elems) == 0 {
		cc.checker.Skip(body)
	}
	if !isList {
		cc.checker.ReportNotConstant(list, "a list whose elements name tasks, files or stored settings")
		return NewInvalidOperand(e.Span())
	}
	results := make([]*Operand, len(elems))
	for i, elem := range elems {
		cc.checker.locals = append(cc.checker.locals, local{"#", cc.checker.Child(list, strconv.Itoa(i), elem, list.Span)}, local{"#index", cc.checker.Constant(i, list.Span)})
		results[i] = cc.checker.Value(body)
		cc.checker.locals = cc.checker.locals[:len(cc.checker.locals)-2]
		if results[i].IsInvalid() {
			return results[i]
		}
		if !requiresUnrolling && !results[i].IsConstant {
			return nil
		}
	}
	return cc.checker.buildList(e.Span(), results)
}

// usesElementAsName reports whether `#` occurs in e at a position that requires a constant name.
func usesElementAsName(e lang.Expr) bool {
	isOneOf := func(e lang.Expr, names ...string) bool {
		name, ok := e.(*lang.Ident)
		return ok && slices.Contains(names, name.Name)
	}
	isElement := func(e lang.Expr) bool {
		name, ok := e.(*lang.Ident)
		return ok && strings.HasPrefix(name.Name, "#")
	}
	return containsMatch(e, func(e lang.Expr) bool {
		switch e := e.(type) {
		case *lang.Call:
			return isOneOf(e.Callee, "task", "asset", "read", "include") && containsMatch(e, isElement)
		case *lang.Index:
			return isOneOf(e.X, "vars", "secrets", "conns") && containsMatch(e.Key, isElement)
		default:
			return false
		}
	})
}

func containsMatch(e lang.Expr, match func(lang.Expr) bool) (found bool) {
	lang.Walk(e, func(part lang.Expr) bool {
		found = found || match(part)
		return !found
	})
	return found
}
