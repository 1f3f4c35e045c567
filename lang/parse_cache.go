package lang

import (
	"io"
	"sync"

	"github.com/alecthomas/participle/v2"
	plexer "github.com/alecthomas/participle/v2/lexer"
)

// The cache key of a statement is all that the grammar uses of it: its tokens without their names and
// values. Most statements repeat an earlier key, and a lookup is far cheaper than parsing with participle.

// A cache has at most maxCacheEntries statements, each of at most maxCachedTokens tokens.
const (
	maxCacheEntries = 1024
	maxCachedTokens = 64
)

// parseCaches contains maps from a cache key to the captures of a rule. Captures are immutable.
var parseCaches = sync.Pool{New: func() any { return map[string]any{} }}

// parseCached returns the captures of rule for the statement, whose keyword is keyword.
func (s tokenStream) parseCached[Rule any](rule func() *participle.Parser[Rule], keyword string) (*Rule, error) {
	if len(s.tokens)-s.from > maxCachedTokens {
		return s.parse(rule())
	}
	cacheKey := append(make([]byte, 0, 4*maxCachedTokens), keyword...)
	for i := s.from; i < len(s.tokens); i++ {
		t := s.convertToken(i)
		cacheKey = append(append(cacheKey, 0, byte(t.Type)), t.Value...)
	}
	cache := parseCaches.Get().(map[string]any)
	defer parseCaches.Put(cache)
	if parsed, ok := cache[string(cacheKey)].(*Rule); ok {
		return parsed, nil
	}
	parsed, err := s.parse(rule())
	if len(cache) == maxCacheEntries {
		clear(cache)
	}
	if err == nil {
		cache[string(cacheKey)] = parsed
	}
	return parsed, err
}

func (s tokenStream) parse[Rule any](rule *participle.Parser[Rule]) (*Rule, error) {
	tokens, _ := plexer.Upgrade(&s) // A tokenStream never fails.
	return rule.ParseFromLexer(tokens)
}

// tokenStream is the participle lexer for the statement in tokens[from:]. A token's offset is its index in
// the statement.
type tokenStream struct {
	tokens          []Token
	from, readCount int
	isClause        func(*Token) bool
}

func (s *tokenStream) Symbols() map[string]plexer.TokenType {
	return map[string]plexer.TokenType{"EOF": plexer.EOF, "Word": plexer.TokenType(Word), "String": plexer.TokenType(StringLiteral), "Clause": clauseToken, "Arrow": arrowToken}
}

func (s *tokenStream) Lex(string, io.Reader) (plexer.Lexer, error) { return s, nil }

func (s *tokenStream) Next() (plexer.Token, error) {
	i := s.from + s.readCount
	if i == len(s.tokens) {
		return plexer.EOFToken(plexer.Position{Offset: s.readCount}), nil
	}
	s.readCount++
	return s.convertToken(i), nil
}

func (s *tokenStream) convertToken(i int) plexer.Token {
	t := &s.tokens[i]
	converted := plexer.Token{Type: plexer.TokenType(t.Kind), Pos: plexer.Position{Offset: i - s.from}}
	if t.Kind == Punct || t.Kind == TypeMark || t.Kind == Invalid || t.Kind == Word && isGrammarWord(t.Text) {
		converted.Value = t.Text
	}
	if t.Is(">>") || t.Is("<<") {
		converted.Type = arrowToken
	} else if s.isClause != nil && s.isClause(t) && !s.tokens[i-1].Is("param") && endsOperand(s.tokens, i-1) {
		converted.Type = clauseToken
	}
	return converted
}
