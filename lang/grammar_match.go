package lang

import (
	"errors"
	"slices"

	"github.com/alecthomas/participle/v2"

	"dagc/lang/diag"
	"dagc/spec/ir"
)

// syntaxHelp maps each statement's keyword to the help text of its syntax errors.
var syntaxHelp = map[string]string{
	"":         "wiring is written `a >> [b, c] >> d`",
	"=":        "a key is written `key = value`",
	"@":        "a task is written `@task name(input: type) -> type { … }`, and a group `@group name { … }`",
	"dag":      "a dag is written `dag name { … }`",
	"defaults": "defaults are written `defaults { key = value }`",
	"param":    "a param is written `param name: type = default where condition`",
	"define":   "a define is written `define name: type = default`",
	"let":      "a value is named with `let name = value`",
	"asset":    "an asset is written `asset name = \"uri\"`, with any keys in `{ … }` after it",
	"pool":     "a pool is written `pool name { slots = 4; rate = \"10/s\" }`",
	"type":     "a type is written like `type Name = {id: int, tags: list<string>, note: string?}`",
	"import":   "an import is written `import \"path.dag\" as name`",
	"for":      "a loop is written `for item in list { … }` or `for i, item in list { … }`",
	"if":       "a conditional is written `if condition { … } else { … }`",
	"return":   "a group's result is written `return value`",
	"test":     "a test is written `test \"name\" for dag_id { … }`",
	"mock":     "a mock is written `mock task = value`",
	"real":     "write `real task`",
	"fail":     "write `fail task`, `fail task 2 times` or `fail task[3]`",
	"assert":   "write `assert condition`",
}

// matchRule parses tokens[from:to] with rule. If they do not match, it reports an error and returns nil.
func (p *parser) matchRule[Rule any](rule func() *participle.Parser[Rule], keyword string, from, to int) *Rule {
	if index := p.findTooDeepType(from, to); index >= 0 {
		*p.errors = append(*p.errors, newNestingError(p.tokens[index].Span))
		return nil
	}
	p.matchStart = from
	stream := tokenStream{tokens: p.tokens[:to], from: from}
	switch keyword {
	case "param":
		stream.isClause = func(t *Token) bool { return t.Is("where") }
	case "fail":
		stream.isClause = func(t *Token) bool { return t.Kind == Number }
	}
	parsed, err := stream.parseCached(rule, keyword)
	if err == nil {
		return parsed
	}
	index := from
	if parseErr, ok := errors.AsType[participle.Error](err); ok {
		index += parseErr.Position().Offset
	}
	p.reportUnexpected(keyword, from, index, to)
	return nil
}

// findTooDeepType returns the index at which `list<list<…` nests deeper than ir.MaxNesting, or -1.
func (p *parser) findTooDeepType(from, to int) int {
	for i, depth := from, 0; i < to && to-from > ir.MaxNesting; i++ {
		if t := &p.tokens[i]; t.Is("<") {
			depth++
			if depth > ir.MaxNesting {
				return i
			}
		} else if t.Kind != Word && !t.Is(".") {
			depth = 0
		}
	}
	return -1
}

// reportUnexpected reports the token at index, unless the statement already has an error.
func (p *parser) reportUnexpected(keyword string, from, index, to int) {
	if p.hasInvalidToken(from, to) {
		return
	}
	d := newUnexpectedTokenError(p.tokens[from:to], index-from)
	*p.errors = append(*p.errors, d)
	d.Help = syntaxHelp[keyword]
	if index == to || index == from {
		return
	}
	t, previous := &p.tokens[index], &p.tokens[index-1]
	switch {
	case keyword == "=" && index == from+1:
		d.SetSafeFix(" =")
	case t.Is("-") && previous.Kind == Word && previous.Span.End == t.Span.Start:
		d.Helpf("a name with `-` is written in quotes")
	case t.Is(">>") || t.Is("<<"):
		if keyword != "" {
			d.Helpf("wiring is a statement of its own, and gives no value")
		}
	case t.Is("=") && keyword == "=" && previous.Kind == Word && index-from > 3:
		d.Helpf("separate keys with `;` or a new line")
	case t.Is("=") && keyword != "" && keyword != "@":
		d.Helpf("compare with `==`")
	case t.Is("[") && (previous.Is("list") || previous.Is("dict")):
		d.Helpf("write `list<T>` or `map<T>`")
	}
}

// hasInvalidToken reports whether tokens[from:to] contains a token whose error is already reported.
func (p *parser) hasInvalidToken(from, to int) bool {
	return slices.ContainsFunc(p.tokens[from:to], func(t Token) bool { return t.Kind == Invalid || t.Span.Start == t.Span.End })
}

func newUnexpectedTokenError(tokens []Token, index int) *diag.Diagnostic {
	if index >= len(tokens) {
		last := tokens[len(tokens)-1]
		return diag.Errorf(last.Span, "syntax", "something is missing after %s", describeToken(last))
	}
	return diag.Errorf(tokens[index].Span, "syntax", "%s is not expected here", describeToken(tokens[index]))
}

func describeToken(t Token) string {
	switch {
	case t.Kind == StringLiteral:
		return "this string"
	case len(t.Text) > 40:
		return "this name"
	}
	return "`" + t.Text + "`"
}
