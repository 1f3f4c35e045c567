package lang

import (
	"sync"

	"github.com/alecthomas/participle/v2"
	plexer "github.com/alecthomas/participle/v2/lexer"
)

// The grammar of one statement, without its block. The parser finds the bounds of each statement, so that an
// error in one does not affect the others, and selects the production by its first tokens, so that nothing
// backtracks. Every literal word of a rule must be listed in isGrammarWord. Expressions are token ranges
// here, which expr's parser parses afterwards.
type (
	dagRule struct {
		Name plexer.Token `parser:"'dag' @(Word | String)"`
	}
	poolRule struct {
		Name plexer.Token `parser:"Word @(Word | String)"`
	}
	taskRule struct {
		Role   *plexer.Token `parser:"'@' Word ('.' @Word)?"`
		Name   plexer.Token  `parser:"@(Word | String)"`
		Params []*paramRule  `parser:"('(' (@@ (',' @@?)*)? ')')?"`
		Result *typeRule     `parser:"('->' @@)?"`
		Base   *tokenRange   `parser:"('=' @@)?"`
	}
	paramRule struct {
		Name  plexer.Token `parser:"@Word"`
		Type  *typeRule    `parser:"(':' @@)?"`
		Value *tokenRange  `parser:"('=' @@)?"`
	}
	// bindingRule is a `let`, `define`, `param` or `asset`.
	bindingRule struct {
		Param *paramRule  `parser:"Word @@"`
		Where *tokenRange `parser:"('where' @@)?"`
	}
	typeDeclRule struct {
		Name plexer.Token `parser:"'type' @Word '='"`
		Type *typeRule    `parser:"@@"`
	}
	typeRule struct {
		Named    *namedTypeRule `parser:"( @@"`
		Enum     []*enumRule    `parser:"| @@ ('|' @@)*"`
		Record   *recordRule    `parser:"| @@"`
		Inner    *typeRule      `parser:"| '(' @@ ')' )"`
		Optional *plexer.Token  `parser:"@'?'?"`
	}
	namedTypeRule struct {
		First  plexer.Token  `parser:"@Word"`
		Second *plexer.Token `parser:"('.' @Word)?"`
		Arg    *typeRule     `parser:"('<' @@"`
		Close  *plexer.Token `parser:"@'>')?"`
	}
	enumRule struct {
		Value plexer.Token `parser:"@String"`
	}
	recordRule struct {
		Open   plexer.Token `parser:"@'{'"`
		Fields []*fieldRule `parser:"(@@ ','?)* '}'"`
	}
	fieldRule struct {
		Name plexer.Token `parser:"@(Word | String) ':'"`
		Type *typeRule    `parser:"@@"`
	}
	importRule struct {
		Path plexer.Token  `parser:"'import' @String"`
		As   *plexer.Token `parser:"('as' @Word)?"`
	}
	forRule struct {
		First  plexer.Token  `parser:"'for' @Word"`
		Second *plexer.Token `parser:"(',' @Word)?"`
		In     *tokenRange   `parser:"'in' @@"`
	}
	assignRule struct {
		Value tokenRange `parser:"Word '=' @@"`
	}
	flowRule struct {
		Steps []*stepRule `parser:"@@ (Arrow @@)*"`
	}
	stepRule struct {
		Open *plexer.Token `parser:"( @'['"`
		List []*flowRule   `parser:"  (@@ (',' @@?)*)? ']'"`
		Expr *tokenRange   `parser:"| @@ )"`
	}
	// operandRule is an `if`, `return` or `assert`.
	operandRule struct {
		Operand *tokenRange `parser:"Word @@"`
	}
	testRule struct {
		Name plexer.Token `parser:"'test' @(String | Word)"`
		Dag  plexer.Token `parser:"'for' @(Word | String)"`
	}
	mockRule struct {
		Task  *tokenRange `parser:"'mock' @@"`
		Value *tokenRange `parser:"'=' @@"`
	}
	realRule struct {
		Tasks []*tokenRange `parser:"'real' @@ (',' @@)*"`
	}
	failRule struct {
		Task    *tokenRange   `parser:"'fail' @@"`
		Times   *plexer.Token `parser:"(@Clause ('times' | 'time'))?"`
		Failure *tokenRange   `parser:"('=' @@)?"`
	}
)

var (
	dagGrammar     = newGrammar[dagRule]()
	poolGrammar    = newGrammar[poolRule]()
	taskGrammar    = newTypedGrammar[taskRule]()
	bindingGrammar = newTypedGrammar[bindingRule]()
	typeGrammar    = newTypedGrammar[typeDeclRule]()
	importGrammar  = newGrammar[importRule]()
	forGrammar     = newGrammar[forRule]()
	assignGrammar  = newGrammar[assignRule]()
	flowGrammar    = newGrammar[flowRule]()
	operandGrammar = newGrammar[operandRule]()
	testGrammar    = newGrammar[testRule]()
	mockGrammar    = newGrammar[mockRule]()
	realGrammar    = newGrammar[realRule]()
	failGrammar    = newGrammar[failRule]()
)

func newGrammar[Rule any]() func() *participle.Parser[Rule] {
	return sync.OnceValue(func() *participle.Parser[Rule] {
		return participle.MustBuild[Rule](participle.Lexer(&tokenStream{}), participle.UseLookahead(0))
	})
}

// typedRules combines the rules that contain types, so that the type grammar is built once.
type typedRules struct {
	Task    *taskRule     `parser:"@@"`
	Type    *typeDeclRule `parser:"| @@"`
	Binding *bindingRule  `parser:"| @@"`
}

var typedGrammar = newGrammar[typedRules]()

func newTypedGrammar[Rule any]() func() *participle.Parser[Rule] {
	return func() *participle.Parser[Rule] {
		rule, _ := participle.ParserForProduction[Rule](typedGrammar()) // Each is a part of typedRules.
		return rule
	}
}

func isGrammarWord(word string) bool {
	switch word {
	case "dag", "type", "import", "as", "for", "in", "where", "test", "mock", "real", "fail", "times", "time":
		return true
	}
	return false
}

// The token types that exist only in the grammar.
const (
	// clauseToken follows a complete expression and starts the next part of its
	// statement: `where`, or the count in `fail a 2 times`.
	clauseToken = plexer.TokenType(Invalid) + 1 + iota
	// arrowToken is `>>` or `<<`.
	arrowToken
)

// tokenRange is an expression: the tokens of the statement in the index range [from, to).
type tokenRange struct{ from, to int }

// Parse implements participle.Parseable.
func (r *tokenRange) Parse(tokens *plexer.PeekingLexer) error {
	r.from = tokens.Peek().Pos.Offset
	for depth := 0; ; tokens.Next() {
		t := tokens.Peek()
		r.to = t.Pos.Offset
		isEnd := t.Type == clauseToken || t.Type == arrowToken
		switch t.Value {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			isEnd = depth == 0
			depth--
		case ",", "=":
			isEnd = true
		}
		if isEnd && depth <= 0 || t.EOF() {
			break
		}
	}
	if r.from == r.to {
		return participle.NextMatch
	}
	return nil
}
