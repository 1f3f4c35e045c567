package funcs

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync/atomic"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

func regexpFuncs() []*Func {
	s := ir.StringType
	patternParam := withCheck(newStringParam("pattern"), func(source string) error {
		_, err := compilePattern(source)
		return err
	})
	return []*Func{
		newFunc("regex_find", "The first match of an RE2 pattern, or of its first group if it has one; nil if nothing matches.",
			regexFind, newSignature(s.OrNil(), newStringParam("text"), patternParam)),
		newFunc("regex_replace", "The text with every match of an RE2 pattern replaced. In the replacement, `${1}` is the first group.",
			regexReplace, newSignature(s, newStringParam("text"), patternParam, newStringParam("replacement"))),
	}
}

const maxPatternBytes = 64 << 10

// pattern is a regular expression and the size of its program. The worst-case cost per input byte is
// proportional to size.
type pattern struct {
	*regexp.Regexp
	size int
}

func (p *pattern) estimateSearchCost(text string) int { return (len(text) + 1) * p.size / 8 }

// lastPattern avoids recompiling the same pattern for each element of a mapped task.
var lastPattern atomic.Pointer[pattern]

// loadPattern compiles source, and charges for searching text once.
func (budget *Budget) loadPattern(source, text string) (*pattern, error) {
	p := budget.patterns[source]
	if p == nil {
		var err error
		if p, err = compilePattern(source); err != nil {
			return nil, err
		}
		if err := budget.Charge(32*(p.size+len(source)), p.size*EntryBytes); err != nil {
			return nil, err
		}
		if budget.patterns == nil {
			budget.patterns = map[string]*pattern{}
		}
		budget.patterns[source] = p
	}
	return p, budget.Charge(p.estimateSearchCost(text)+len(source)/bytesPerStep, 0)
}

func compilePattern(source string) (*pattern, error) {
	if p := lastPattern.Load(); p != nil && p.String() == source {
		return p, nil
	}
	if len(source) > maxPatternBytes {
		return nil, fmt.Errorf("the pattern is longer than %d KiB", maxPatternBytes>>10)
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if syntaxError, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("the pattern is not valid: %s: %q", syntaxError.Code, syntaxError.Expr)
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	compiled, err := regexp.Compile(source)
	if err != nil {
		return nil, err
	}
	p := &pattern{compiled, len(program.Inst) * (1 + compiled.NumSubexp()/16)}
	lastPattern.Store(p)
	return p, nil
}

func regexFind(budget *Budget, args list) (value.Value, error) {
	text := args[0].(string)
	p, err := budget.loadPattern(args[1].(string), text)
	if err != nil {
		return nil, err
	}
	if groups := p.FindStringSubmatch(text); groups != nil {
		return groups[min(1, len(groups)-1)], nil
	}
	return nil, nil
}

func regexReplace(budget *Budget, args list) (value.Value, error) {
	text, replacement := args[0].(string), args[2].(string)
	p, err := budget.loadPattern(args[1].(string), text)
	if err != nil {
		return nil, err
	}
	// In the worst case, each search scans the remainder of text.
	stepsPerMatch := 8 + p.NumSubexp() + p.estimateSearchCost(text)
	matches := p.FindAllStringSubmatchIndex(text, min(MaxSteps/stepsPerMatch, MaxBytes/EntryBytes)+1)
	if err := budget.ChargeEach(len(matches), stepsPerMatch, EntryBytes+len(replacement)); err != nil {
		return nil, err
	}
	var result []byte
	copiedOffset := 0
	references := strings.Count(replacement, "$")
	for _, match := range matches {
		if err := budget.ChargeEach(references, 1, match[1]-match[0]); err != nil {
			return nil, err
		}
		result = append(result, text[copiedOffset:match[0]]...)
		result = p.ExpandString(result, replacement, text, match)
		copiedOffset = match[1]
	}
	return string(result) + text[copiedOffset:], nil
}
