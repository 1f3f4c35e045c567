package lsp

import (
	"fmt"
	"slices"
	"strings"

	"dagc/compiler"
	"dagc/compiler/internal/symbols"
	"dagc/lang"
	"dagc/lang/diag"
)

// placeholder is an undeclared name, for which the compiler lists the names that are valid at its position.
const placeholder = "dagc_cursor_here"

// probe is a copy of a document with the placeholder instead of the name being typed, and with the
// incomplete syntax around it closed.
type probe struct {
	path string
	// replacedSpan is the span in the document that the placeholder replaces.
	replacedSpan diag.Span
	// before and after are the text on each side of the placeholder.
	before, after string
	file          *lang.File
}

func newProbe(cur cursor) *probe {
	text := cur.source.Text
	start, end := len(strings.TrimRightFunc(text[:cur.offset], lang.IsWordPart)), cur.offset
	if start < end {
		end += len(leadingWord(text[end:]))
	}
	p := &probe{path: cur.source.Path, replacedSpan: cur.source.Span(start, end), before: text[:start], after: text[end:]}
	if leadingWord(p.after) != "" {
		p.after = " " + p.after
	}
	interpolationEnd := p.closeInterpolation()
	p.parse()
	if t := p.placeholderToken().peek(0); t.Kind == lang.Invalid && containsCursor(t.Span, start) {
		p.insert(interpolationEnd, findStringCloser(t.Text))
	}
	p.repairLine()
	return p
}

// findStringCloser returns what ends the string or code block that text opens, if it opens one.
func findStringCloser(text string) string {
	if text[0] == '"' || text[0] == '\'' {
		return text[:1]
	}
	if fence := text[:len(text)-len(strings.TrimLeft(text, "`"))]; fence != "" {
		return "\n" + fence
	}
	return ""
}

func leadingWord(text string) string {
	return text[:len(text)-len(strings.TrimLeftFunc(text, lang.IsWordPart))]
}

func (p *probe) parse() {
	p.file = lang.Parse(diag.NewSource(p.path, []byte(p.before+placeholder+p.after)))
}

// insert inserts text distance bytes after the placeholder, and parses the probe again.
func (p *probe) insert(distance int, text string) {
	p.after = p.after[:distance] + text + p.after[distance:]
	p.parse()
}

func (p *probe) placeholderToken() tokenRef { return findTokenAt(p.file.Tokens, len(p.before)) }

func (p *probe) enclosingPath() statementPath { return findEnclosingPath(p.file, len(p.before)) }

// closeInterpolation closes the interpolation around the placeholder, and the brackets in it. It returns the
// number of bytes from the placeholder to the interpolation's end, or 0 outside an interpolation.
func (p *probe) closeInterpolation() int {
	line := p.before[strings.LastIndexByte(p.before, '\n')+1:]
	openOffset := strings.LastIndex(line, "{{")
	if openOffset < 0 || strings.Contains(line[openOffset:], "}}") {
		return 0
	}
	lineSuffix, _, _ := strings.Cut(p.after, "\n")
	exprSuffix, _, isClosed := strings.Cut(lineSuffix, "}}")
	braces := ""
	if !isClosed || strings.Contains(exprSuffix, "{{") {
		exprSuffix = ""
		braces = " }}"
	}
	interpolation := line[openOffset+2:] + exprSuffix
	buildClosers := func(opener, closer string) string {
		return strings.Repeat(closer, max(0, strings.Count(interpolation, opener)-strings.Count(interpolation, closer)))
	}
	closers := strings.Repeat(`"`, strings.Count(interpolation, `"`)%2) + buildClosers("[", "]") + buildClosers("(", ")") + braces
	p.after = exprSuffix + closers + p.after[len(exprSuffix):]
	if braces == "" {
		closers += "}}"
	}
	return len(exprSuffix) + len(closers)
}

// repairLine appends to the placeholder's line what the parser reports as missing: closing brackets, a
// block, or a value.
func (p *probe) repairLine() {
	const maxRepairs = 4
	end := len(p.before) + len(placeholder)
	for range maxRepairs {
		line, _, _ := strings.Cut(p.after, "\n")
		index := slices.IndexFunc(p.file.Errors, func(d *diag.Diagnostic) bool {
			return d.Fix != nil && d.Fix.Span.Start == d.Fix.Span.End && containsCursor(p.file.Source.Span(end, end+len(line)), int(d.Fix.Span.Start))
		})
		if index < 0 {
			break
		}
		fix := p.file.Errors[index].Fix
		p.insert(int(fix.Span.Start)-end, fix.Text)
	}
	if badStmt, ok := p.enclosingPath().innermost().(*lang.BadStmt); ok && int(badStmt.Span().End) >= end {
		p.insert(int(badStmt.Span().End)-end, " = nil")
	}
}

// compileProbe compiles p with text instead of the placeholder.
func (s *server) compileProbe(p *probe, text string) *compiler.Unit {
	u := s.compile([]string{p.path}, map[string]string{p.path: p.before + text + p.after}, modeIndexed)[0]
	for _, d := range u.Diagnostics {
		if d.Code == "internal-error" { // A probe's diagnostics are never published.
			s.logError(fmt.Errorf("%s: %s", d.Message, d.Help))
		}
	}
	return u
}

// findCandidates returns the symbols that are valid at the placeholder when it is replaced by text, which
// contains it.
func (s *server) findCandidates(p *probe, text string) (list []symbols.Symbol) {
	for _, unresolved := range s.compileProbe(p, text).Index.Unresolved {
		if strings.Contains(unresolved.Span.Text(), placeholder) {
			list = append(list, unresolved.Candidates...)
		}
	}
	return list
}
