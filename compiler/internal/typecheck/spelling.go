package typecheck

import (
	"slices"
	"strconv"
	"strings"

	"dagc/compiler/internal/datafile"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// A YAML scalar such as 1.10 is a number whose operand also has a Spelling. A constant uses the spelling wherever
// it becomes text. A run-time value has only the number, so converting it to text is an error.

// Child returns the operand for v, the field or element key of the constant x.
func (c *Checker) Child(x *Operand, key string, v value.Value, span diag.Span) *Operand {
	child := c.Constant(v, span)
	child.Spelling = x.Spelling.GetChild(key)
	return child
}

func getElementKey(x *Operand, index int) string {
	if x.Names != nil {
		return x.Names[index].Name
	}
	return strconv.Itoa(index)
}

// collectSpelling returns the spelling of the list or record literal x.
func collectSpelling(x *Operand) (spelling *datafile.Spelling) {
	for i, elem := range x.Elems {
		if elem.Spelling != nil {
			spelling = spelling.AddChild(getElementKey(x, i), elem.Spelling)
		}
	}
	return spelling
}

// SpellAsText returns x with each spelled constant number replaced by its source text.
func (c *Checker) SpellAsText(x *Operand) *Operand { return c.applySpelling(x, nil) }

// applySpelling returns x with the source text of each spelled constant number for which t declares text. A number
// for which t declares a number loses its spelling. A nil t declares text at every depth.
func (c *Checker) applySpelling(x *Operand, t *ir.Type) *Operand {
	if x.Spelling == nil || t != nil && t.Kind == ir.KindAny {
		return x
	}
	if x.Elems != nil {
		elems := make([]*Operand, len(x.Elems))
		for i, elem := range x.Elems {
			elems[i] = c.applySpelling(elem, getChildType(t, getElementKey(x, i)))
		}
		if x.Names == nil {
			return c.buildList(x.Span, elems)
		}
		keys := make([]*Operand, len(x.Names))
		for i, name := range x.Names {
			keys[i] = c.Constant(name.Name, name.Span())
		}
		return c.buildRecord(x.Span, keys, elems)
	}
	if !x.IsConstant {
		x = x.WithSpan(x.Span)
		x.Spelling = pruneSpelling(x.Spelling, t)
		return x
	}
	v, remaining := spellValue(x.Value, x.Spelling, t)
	result := c.Constant(v, x.Span)
	result.Spelling = remaining
	return result
}

func getChildType(t *ir.Type, key string) *ir.Type {
	switch {
	case t == nil:
		return nil
	case t.Elem != nil:
		return t.Elem
	}
	if index := slices.IndexFunc(t.Fields, func(f ir.Field) bool { return f.Name == key }); index >= 0 {
		return t.Fields[index].Type
	}
	return ir.AnyType
}

func declaresText(t *ir.Type) bool { return t == nil || isText(t) }

// spellValue is applySpelling for a constant's value. It also returns the spelling that remains.
func spellValue(v value.Value, spelling *datafile.Spelling, t *ir.Type) (_ value.Value, remaining *datafile.Spelling) {
	switch {
	case spelling == nil:
		return v, nil
	case spelling.Number != nil && !spelling.IsLost && declaresText(t):
		return spelling.Number.Text, nil
	case spelling.Number != nil:
		return v, pruneSpelling(spelling, t)
	}
	v = datafile.MapChildren(v, func(key string, child value.Value) value.Value {
		child, childSpelling := spellValue(child, spelling.GetChild(key), getChildType(t, key))
		remaining = remaining.AddChild(key, childSpelling)
		return child
	})
	return v, remaining
}

// pruneSpelling returns spelling without the numbers that t declares as numbers.
func pruneSpelling(spelling *datafile.Spelling, t *ir.Type) (pruned *datafile.Spelling) {
	switch {
	case spelling == nil || t == nil || t.Kind == ir.KindAny:
		return spelling
	case isNumber(t), t.Elem != nil && isNumber(t.Elem):
		return nil
	case spelling.Number != nil:
		return spelling
	}
	for key, child := range spelling.Children {
		pruned = pruned.AddChild(key, pruneSpelling(child, getChildType(t, key)))
	}
	return pruned
}

// checkSpelling reports whether x, which becomes text, is free of numbers whose spelling is unavailable.
func (c *Checker) checkSpelling(x *Operand) bool {
	if x.Spelling == nil || !x.Type.Contains(ir.KindInt, ir.KindFloat, ir.KindAny) {
		return true
	}
	number := x.Spelling.FindNumber()
	formatted, _ := value.Text(number.Value) // Every number has a text form.
	c.Errorf(x.Span, "bad-value", "this may be the YAML number %s on line %d of %s, whose text here would be %s",
		number.Text, number.Line, number.Path, formatted).
		Helpf("in the YAML file, write %q to keep the text, or write %s for the number", number.Text, formatted)
	return false
}

// isInSQLString reports whether the interpolation after the pieces of text is inside a SQL string literal.
func isInSQLString(text []string) bool { return strings.Count(strings.Join(text, ""), "'")%2 == 1 }

// RestoreSQLNumbers returns the query x with its spelled numbers as numbers again, except inside string literals.
func RestoreSQLNumbers(x *Operand) *Operand {
	x = x.WithSpan(x.Span)
	x.Interpolations = slices.Clone(x.Interpolations)
	for i, interpolation := range x.Interpolations {
		if interpolation.unspelled != nil && !isInSQLString(x.Text[:i+1]) {
			x.Interpolations[i] = interpolation.unspelled
		}
	}
	return x
}

// selectingFunctions are the functions whose result consists of parts of their arguments.
var selectingFunctions = []string{
	"concat", "filter", "find", "findLast", "first", "flatten", "fromPairs", "get", "groupBy", "last", "max", "merge",
	"min", "reverse", "sort", "sortBy", "take", "toPairs", "uniq", "values", "zip",
}

// deriveSpelling returns the spelling of result, which the function name returns for args.
func deriveSpelling(name string, result *Operand, args []*Operand) *datafile.Spelling {
	if name == "map" && args[1].Spelling != nil {
		return wrapElementSpelling(args[1].Spelling)
	}
	hasSpelling := slices.ContainsFunc(args, func(x *Operand) bool { return x.Spelling != nil })
	if !hasSpelling || !slices.Contains(selectingFunctions, name) {
		return nil
	}
	if name == "get" {
		if fieldName, ok := args[1].Value.(string); ok {
			return args[0].Spelling.GetChild(fieldName)
		}
	}
	if result.IsConstant {
		index := spellingIndex{}
		for _, arg := range args {
			index.addValue("", arg.Value, arg.Spelling)
		}
		return index.findSpelling("", result.Value)
	}
	var elements []*datafile.Spelling
	for _, arg := range args {
		elements = append(elements, arg.Spelling.MergeChildren())
	}
	switch element := datafile.Merge(elements...); name {
	case "find", "findLast", "first", "get", "last":
		return element
	case "concat", "filter", "reverse", "sort", "sortBy", "take", "uniq", "values":
		return wrapElementSpelling(element)
	default:
		if element == nil {
			return nil
		}
		return &datafile.Spelling{Number: element.FindNumber(), IsLost: true}
	}
}

// wrapElementSpelling returns the spelling of a list in which any element may have the spelling element.
func wrapElementSpelling(element *datafile.Spelling) (list *datafile.Spelling) {
	return list.AddChild("0", datafile.Merge(element))
}

// spellingIndex recovers spellings after constant folding. It maps a number, with and without the name of its
// field, to the spelling that all its occurrences share, or else to a lost spelling.
type spellingIndex map[spellingKey]*datafile.Spelling

type spellingKey struct {
	fieldName string
	number    value.Value
}

func getFieldName(parent value.Value, key string) string {
	if _, isMap := parent.(map[string]value.Value); isMap {
		return key
	}
	return ""
}

func (index spellingIndex) addValue(fieldName string, v value.Value, spelling *datafile.Spelling) {
	switch v.(type) {
	case int, float64:
		for _, key := range []spellingKey{{fieldName, v}, {"", v}} {
			previous, exists := index[key]
			if !exists {
				index[key] = spelling
			} else if previous == nil || spelling == nil || spelling.IsLost || previous.Number.Text != spelling.Number.Text {
				index[key] = datafile.Merge(previous, spelling)
			}
		}
	default:
		datafile.MapChildren(v, func(key string, child value.Value) value.Value {
			index.addValue(getFieldName(v, key), child, spelling.GetChild(key))
			return child
		})
	}
}

func (index spellingIndex) findSpelling(fieldName string, v value.Value) (spelling *datafile.Spelling) {
	switch v.(type) {
	case int, float64:
		if spelling, exists := index[spellingKey{fieldName, v}]; exists {
			return spelling
		}
		return index[spellingKey{"", v}]
	}
	datafile.MapChildren(v, func(key string, child value.Value) value.Value {
		spelling = spelling.AddChild(key, index.findSpelling(getFieldName(v, key), child))
		return child
	})
	return spelling
}
