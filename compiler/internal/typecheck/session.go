package typecheck

import (
	"reflect"

	"dagc/compiler/internal/symbols"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/dbt"
	"dagc/stdlib/value"
)

const (
	// maxWork limits the steps of compiling one file. A step is about one
	// operand or statement, each time that a loop or a template repeats it.
	maxWork = 50_000_000
	// maxSuggestions limits the "did you mean" searches per file.
	maxSuggestions = 100
)

// Session is what all the checkers of one file share.
type Session struct {
	// Index is filled if it is not nil.
	Index *symbols.Index
	// FieldSpans contains where each field of a written record type is named.
	FieldSpans map[*ir.Field]diag.Span
	// Skipped contains the parts of the source that were passed over unchecked,
	// such as the branch of an `if` that was not taken.
	Skipped map[diag.Span]bool

	// Manifests is shared with the other files of the compilation.
	Manifests *dbt.ManifestCache

	workSteps       int
	suggestionCount int
	inferred        map[containerKey]*ir.Type
	conversions     map[containerKey]conversion
	encodings       map[containerKey]encoding
	foldedTexts     map[foldKey]value.Value
	loweredBytes    int
}

// Abort is the panic value that ends the compilation of a file when a limit is exceeded.
type Abort struct{ *diag.Diagnostic }

// AbortCompilation ends the compilation of the file with an error.
func AbortCompilation(span diag.Span, code, format string, args ...any) {
	panic(Abort{diag.Errorf(span, code, format, args...)})
}

// ChargeWork charges steps of work to the file.
func (s *Session) ChargeWork(steps int, span diag.Span) {
	s.workSteps += steps
	if s.workSteps > maxWork {
		AbortCompilation(span, "too-much-work", "compiling this file takes more than %d steps; its loops, templates or `let`s multiply too far", maxWork)
	}
}

// Suggest adds "did you mean" to d, whose span contains the unknown name, and
// records the candidates for editors. It reports whether one was close.
func (s *Session) Suggest(d *diag.Diagnostic, name string, candidates func() []symbols.Symbol) bool {
	if d.Code == "" || s.suggestionCount == maxSuggestions {
		return false
	}
	s.suggestionCount++
	list := candidates()
	s.Index.AddUnresolved(d.Span, func() []symbols.Symbol { return list })
	names := make([]string, len(list))
	for i := range list {
		names[i] = list[i].Name
	}
	return d.Suggest(name, names)
}

// containerKey identifies a list or map that is never changed.
type containerKey struct {
	address any
	length  int
}

// getContainerKey returns the key of v, if it is a map or a list that is not empty.
func getContainerKey(v value.Value) (_ containerKey, hasKey bool) {
	switch v := v.(type) {
	case []value.Value:
		if len(v) > 0 {
			return containerKey{&v[0], len(v)}, true
		}
	case map[string]value.Value:
		return containerKey{reflect.ValueOf(v).UnsafePointer(), len(v)}, true
	}
	return containerKey{}, false
}

// TypeOf returns the type of a constant. Constants share their elements, so the type of each list and map is
// cached.
func (s *Session) TypeOf(v value.Value) *ir.Type {
	id, hasKey := getContainerKey(v)
	if !hasKey {
		if _, isEmptyList := v.([]value.Value); isEmptyList {
			return ir.ListOf(Never)
		}
		return scalarType(v)
	}
	if t := s.inferred[id]; t != nil {
		return t
	}
	var t *ir.Type
	if list, ok := v.([]value.Value); ok {
		elem := Never
		for _, item := range list {
			elem = JoinTypes(elem, s.TypeOf(item))
		}
		t = ir.ListOf(elem)
	} else {
		t = ir.RecordOf()
		entries := v.(map[string]value.Value)
		for _, name := range value.Keys(entries) {
			t.Fields = append(t.Fields, ir.Field{Name: name, Type: s.TypeOf(entries[name])})
			// The remaining fields cannot change a truncated type. Checking at powers of two keeps this linear.
			if count := len(t.Fields); count >= 64 && count&(count-1) == 0 && IsTooLarge(t) {
				break
			}
		}
	}
	if s.inferred == nil {
		s.inferred = map[containerKey]*ir.Type{}
	}
	s.inferred[id] = truncateType(t)
	return s.inferred[id]
}
