package typecheck

import (
	"bytes"
	"reflect"

	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

const (
	// maxLoweredBytes limits the total size of the arguments and keys of a file's tasks in the IR.
	maxLoweredBytes = 1 << 30
	// minCachedBytes is the size from which the encoding of a constant is cached.
	minCachedBytes = 4 << 10
)

// conversion is the result of the latest conversion of a list or map.
type conversion struct {
	target *ir.Type
	result value.Value
}

// encoding contains the results of Operand.Lower, Operand.Code and encodeElement for a large constant. Each may be unset.
type encoding struct {
	expr    ir.Expr
	code    string
	element []byte
}

// convertValue converts v to t. A constant that is passed to many tasks is converted once, unless the result
// depends on the dag's timezone.
func (c *Checker) convertValue(v value.Value, t *ir.Type) (value.Value, error) {
	if t.Contains(ir.KindTime) {
		return value.Convert(v, t, c.Location())
	}
	key, hasKey := getContainerKey(v)
	if cached, isCached := c.conversions[key]; isCached && reflect.DeepEqual(cached.target, t) {
		return cached.result, nil
	}
	result, err := value.Convert(v, t, nil)
	if hasKey && err == nil {
		if c.conversions == nil {
			c.conversions = map[containerKey]conversion{}
		}
		c.conversions[key] = conversion{t, result}
	}
	return result, err
}

// getEncodingKey returns the key of v in Session.encodings, if v may be large.
func getEncodingKey(v value.Value) (_ containerKey, hasKey bool) {
	if text, isText := v.(string); isText && len(text) >= minCachedBytes {
		return containerKey{address: v}, true
	}
	return getContainerKey(v)
}

// foldKey identifies an expression whose only input is a list or a map.
type foldKey struct {
	code, timezone string
	input          containerKey
}

// evaluateCode evaluates code, whose inputs are env.Args. A large string that is derived from one constant, as by
// `toJSON(data)`, is computed once.
func (s *Session) evaluateCode(env *eval.Env, code string) (value.Value, error) {
	input, hasKey := getContainerKey(env.Args["_0"])
	if !hasKey || len(env.Args) > 1 {
		return env.Eval(ir.Expr{Code: code})
	}
	key := foldKey{code, env.Context.Timezone, input}
	if result, isCached := s.foldedTexts[key]; isCached {
		return result, nil
	}
	result, err := env.Eval(ir.Expr{Code: code})
	if text, _ := result.(string); err == nil && len(text) >= minCachedBytes {
		if s.foldedTexts == nil {
			s.foldedTexts = map[foldKey]value.Value{}
		}
		s.foldedTexts[key] = result
	}
	return result, err
}

func (s *Session) cacheEncoding(key containerKey, encoded encoding) {
	if s.encodings == nil {
		s.encodings = map[containerKey]encoding{}
	}
	s.encodings[key] = encoded
}

// formatCode is x.Code, but formats a large constant only once.
func (s *Session) formatCode(x *Operand) string {
	if !x.IsConstant {
		return x.Code()
	}
	key, hasKey := getEncodingKey(x.Value)
	encoded := s.encodings[key]
	if encoded.code == "" {
		encoded.code = x.Code()
		if hasKey && len(encoded.code) >= minCachedBytes {
			s.cacheEncoding(key, encoded)
		}
	}
	return encoded.code
}

// Lower is x.Lower for an argument or a key of a task. The uses of a large constant share one encoding in memory,
// but each counts towards maxLoweredBytes, since each is hashed, stored and serialized.
func (s *Session) Lower(x *Operand) ir.Expr {
	var expr ir.Expr
	if x.IsConstant {
		expr = s.encodeConstant(x.Value, len(x.Elems) > 0)
	} else {
		expr = x.Lower()
	}
	s.loweredBytes += measureExpr(expr)
	if s.loweredBytes > maxLoweredBytes {
		AbortCompilation(x.Span, "too-much-work", "the arguments and keys of this file's tasks exceed %d GiB, since each "+
			"task has its own copy of a value; pass each task only its part of the data, or a file's path", maxLoweredBytes>>30)
	}
	return expr
}

// encodeConstant is eval.ConstExpr with a cache. isLiteral is set for a written list or record, which is a new value
// in each task even if its elements are shared.
func (s *Session) encodeConstant(v value.Value, isLiteral bool) ir.Expr {
	key, hasKey := getEncodingKey(v)
	if !hasKey {
		return eval.ConstExpr(v)
	}
	encoded := s.encodings[key]
	if measureExpr(encoded.expr) > 0 {
		return encoded.expr
	}
	if isLiteral {
		encoded.expr.Value = s.joinElementEncodings(v)
	}
	if encoded.expr.Value == nil {
		encoded.expr = eval.ConstExpr(v)
	}
	if measureExpr(encoded.expr) >= minCachedBytes {
		s.cacheEncoding(key, encoded)
	}
	return encoded.expr
}

// encodeElement returns the JSON of v, or nil if JSON cannot represent a list that contains v.
func (s *Session) encodeElement(v value.Value) []byte {
	key, hasKey := getEncodingKey(v)
	encoded := s.encodings[key]
	if encoded.element != nil {
		return encoded.element
	}
	list := eval.ConstExpr([]value.Value{v}).Value // The list counts towards ir.MaxNesting.
	if list == nil {
		return nil
	}
	encoded.element = list[1 : len(list)-1]
	if hasKey && len(list) >= minCachedBytes {
		s.cacheEncoding(key, encoded)
	}
	return encoded.element
}

// joinElementEncodings returns the JSON of a list or map from that of its elements, or nil if JSON cannot represent one.
func (s *Session) joinElementEncodings(v value.Value) []byte {
	var parts [][]byte
	isJSON := true
	add := func(delimiter string, element value.Value) {
		encoded := s.encodeElement(element)
		isJSON = isJSON && encoded != nil
		parts = append(parts, []byte(delimiter), encoded)
	}
	var brackets string
	switch v := v.(type) {
	case []value.Value:
		brackets = "[]"
		for _, element := range v {
			add(",", element)
		}
	case map[string]value.Value:
		brackets = "{}"
		for _, name := range value.Keys(v) {
			add(",", name)
			add(":", v[name])
		}
	}
	if !isJSON || len(parts) == 0 {
		return nil
	}
	parts[0] = []byte(brackets[:1])
	return bytes.Join(append(parts, []byte(brackets[1:])), nil)
}

func measureExpr(expr ir.Expr) (byteCount int) { return len(expr.Value) + len(expr.Code) }

// LowerTemplate is Lower for a string whose interpolations are kept apart from its text.
func (s *Session) LowerTemplate(x *Operand) ir.Expr {
	if len(x.Interpolations) == 0 {
		return s.Lower(x)
	}
	var parts []ir.Part
	for i, text := range x.Text {
		if text != "" {
			parts = append(parts, ir.Part{Text: text})
		}
		if i < len(x.Interpolations) {
			parts = append(parts, ir.Part{Interpolation: new(s.Lower(x.Interpolations[i]))})
		}
	}
	return ir.Expr{Parts: parts}
}
