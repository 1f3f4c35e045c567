// Package reroll rewrites repeated tasks, groups, flows and dags of .dag source as loops over data.
//
// It works on each block, innermost first. Statements that differ only in names and constants form a family, and
// families with the same keys share a loop. The rewriting is heuristic, so each result is compiled, and is kept
// only if its IR is equivalent to that of the original.
package reroll

import (
	"slices"
	"strings"

	"dagc/compiler"
	"dagc/lang"
	"dagc/lang/diag"
)

// CompileFunc compiles text in place of the file that is being rewritten.
type CompileFunc func(text string) *compiler.Unit

// Source returns text with loops in place of its repetitions. The result needs formatting. A dag that does not
// compile is left unchanged.
func Source(text string, compile CompileFunc) string {
	file := parseSource(text)
	if file.Errors.HasErrors() {
		return text
	}
	statements, trailer := splitStatements(file.Stmts, text, 0, len(text))
	var declarations strings.Builder
	for _, s := range statements {
		if !s.isDag() {
			declarations.WriteString(s.text + "\n")
		}
	}
	isEquivalent := func(original, rewritten string) bool {
		return original == rewritten ||
			areEquivalent(compile(declarations.String()+original), compile(declarations.String()+rewritten))
	}
	for _, s := range statements {
		if rewritten := s.rewriteBody(text); s.isDag() && isEquivalent(s.text, rewritten) {
			s.text = rewritten
		}
	}
	dags := slices.DeleteFunc(slices.Clone(statements), func(s *statement) bool { return !s.isDag() })
	createLoops(dags, func(l *loop) bool { return isEquivalent(l.unrolledText, l.text) })
	return joinStatements(statements) + trailer
}

func parseSource(text string) *lang.File { return lang.Parse(diag.NewSource("", []byte(text))) }

// statement is one statement of a block.
type statement struct {
	syntax lang.Stmt
	// leading is the source between the previous statement and text, which starts at its doc comment.
	leading, text string
	// isReplaced is set once the statement is in a loop.
	isReplaced bool
	// loops contains the source of the loops to write at its position.
	loops []string
	// remainder is set if loops took only some members of a list in the statement, and returns the rest.
	remainder func() string
}

func (s *statement) isDag() bool {
	_, isDag := s.syntax.(*lang.DagDecl)
	return isDag
}

// splitStatements divides source[start:end] among its statements, and returns the text after the last.
func splitStatements(syntax []lang.Stmt, source string, start, end int) (statements []*statement, trailer string) {
	for _, node := range syntax {
		gap := source[start:node.Span().Start]
		leadingLength := strings.Index(gap, "\n") + 1
		if blankLine := strings.LastIndex(gap, "\n\n"); blankLine >= 0 {
			leadingLength = blankLine + 2
		}
		text := source[start+leadingLength : node.Span().End]
		statements = append(statements, &statement{syntax: node, leading: gap[:leadingLength], text: text})
		start = int(node.Span().End)
	}
	return statements, source[start:end]
}

func joinStatements(statements []*statement) string {
	var out strings.Builder
	for _, s := range statements {
		text := s.text
		if s.isReplaced {
			text = ""
		} else if s.remainder != nil {
			text = s.remainder()
		}
		if text != "" || strings.Contains(s.leading, "//") || strings.Contains(s.leading, "\n\n") {
			out.WriteString(s.leading + text)
		}
		for _, loopText := range s.loops {
			out.WriteString("\n\n" + loopText + "\n")
		}
	}
	return out.String()
}

// rewriteBody returns the statement's text, with loops in its body if it is a dag or a group. source is the text
// that s.syntax was parsed from.
func (s *statement) rewriteBody(source string) string {
	var body *lang.Block
	switch node := s.syntax.(type) {
	case *lang.DagDecl:
		body = node.Body
	case *lang.TaskDecl:
		if node.Group {
			body = node.Body
		}
	}
	if body == nil {
		return s.text
	}
	start := int(body.Span().Start) + 1
	end := int(body.Span().End)
	members, trailer := splitStatements(body.Stmts, source, start, end)
	for _, member := range members {
		member.text = member.rewriteBody(source)
	}
	createLoops(members, func(*loop) bool { return true })
	return source[end-len(s.text):start] + joinStatements(members) + trailer
}
