package airflow

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"dagc/lang"
	"dagc/spec/ir"
)

// segment is a part of a template: text, an interpolation, or a conditional or loop evaluated at run time.
type segment struct {
	text          string
	interpolation *expr
	// isBindParameter marks an interpolation that was a query parameter, and is therefore never code.
	isBindParameter bool
	// If test is set, it selects body or otherwise. If iterable is set, body is rendered for each element.
	test, iterable   *expr
	body, elseBranch template
}

type template []segment

func (p segment) isText() bool { return p.interpolation == nil && p.test == nil && p.iterable == nil }

func (t template) add(segments ...segment) template {
	for _, p := range segments {
		if last := len(t) - 1; p.isText() && last >= 0 && t[last].isText() {
			t[last].text += p.text
		} else if !p.isText() || p.text != "" {
			t = append(t, p)
		}
	}
	return t
}

// asLiteral returns the text of a template that has nothing else.
func (t template) asLiteral() (string, bool) {
	if len(t) == 0 {
		return "", true
	}
	return t[0].text, len(t) == 1 && t[0].isText()
}

// render concatenates the escaped text segments and the result of interpolation for each other segment.
func (t template) render(escape func(string) string, interpolation func(precedingText string, p segment) string) string {
	var out, precedingText strings.Builder
	for _, p := range t {
		if p.isText() {
			out.WriteString(lang.EscapeJinjaTags(strings.ReplaceAll(escape(p.text), "{{", "{{ '{{' }}")))
			precedingText.WriteString(p.text)
		} else {
			// A newline in an interpolation can only come from formatBracketed.
			fmt.Fprintf(&out, "{{ %s }}", strings.ReplaceAll(interpolation(precedingText.String(), p), "\n", " "))
			precedingText.WriteString("x")
		}
	}
	return out.String()
}

// textWithPlaceholders returns the text with an x in place of each non-text segment.
func (t template) textWithPlaceholders() string {
	return t.render(keepVerbatim, func(string, segment) string { return "x" })
}

func escapeText(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

func keepVerbatim(text string) string { return text }

// toExpr returns the template as a string.
func (t template) toExpr() expr {
	if text, ok := t.asLiteral(); ok {
		return newConstant(text)
	} else if len(t) == 1 && t[0].toExpr().kind == ir.KindString {
		return t[0].toExpr()
	}
	isUntrusted := false
	code := t.render(escapeText, func(_ string, p segment) string {
		isUntrusted = isUntrusted || p.toExpr().isUntrusted
		return p.toExpr().code
	})
	needsSplitting := slices.ContainsFunc(t, func(p segment) bool { return p.isText() && !isWord(p.text) || !p.isText() && p.toExpr().needsSplitting })
	return expr{kind: ir.KindString, code: `"` + code + `"`, isUntrusted: isUntrusted, needsSplitting: needsSplitting}
}

func (p segment) toExpr() expr {
	switch {
	case p.test != nil:
		return newConditional(*p.test, p.body.toExpr(), p.elseBranch.toExpr())
	case p.iterable != nil:
		return formatExpr(ir.KindString, `join(map(%s, %s), "")`, *p.iterable, p.body.toExpr()).inheritTaint(*p.iterable, p.body.toExpr())
	}
	return *p.interpolation
}

// dedent drops the blank lines that start a script, and the indentation that all its lines share.
func (t template) dedent() template {
	if len(t) == 0 {
		return t
	}
	t = slices.Clone(t)
	t[0].text = regexp.MustCompile(`^([ \t]*\r?\n)+`).ReplaceAllString(t[0].text, "")
	indentWidth := len(t[0].text) - len(strings.TrimLeft(t[0].text, " "))
	for line := range strings.Lines(t.textWithPlaceholders()) {
		if strings.TrimSpace(line) != "" {
			indentWidth = min(indentWidth, len(line)-len(strings.TrimLeft(line, " ")))
		}
	}
	t[0].text = t[0].text[indentWidth:]
	for i := range t {
		t[i].text = strings.ReplaceAll(t[i].text, "\n"+strings.Repeat(" ", indentWidth), "\n")
	}
	return t
}

// formatScript writes the value of a key that takes a script: a block if it has several lines.
func (t template) formatScript(interpolation func(string, segment) string) string {
	text := strings.TrimRight(t.render(keepVerbatim, interpolation), "\n")
	if strings.HasSuffix(strings.TrimRight(text, " \t"), `\`) {
		return `"` + t.render(escapeText, interpolation) + `"`
	}
	text = strings.TrimRight(text, " \t\n")
	if strings.ContainsAny(strings.TrimSpace(t.textWithPlaceholders()), "\n\"\\") {
		return formatBlock(text)
	}
	return `"` + text + `"`
}

// splitWords splits a command line as Python's shlex does. An interpolation stays inside its word.
func (t template) splitWords() (words []expr) {
	var word template
	var openQuote rune
	isInWord, isEscaped := false, false
	end := func() {
		if isInWord {
			words = append(words, word.toExpr())
		}
		word = nil
		isInWord = false
	}
	for _, p := range t {
		if !p.isText() {
			word = word.add(p)
			isInWord = true
		}
		for _, r := range p.text {
			text := string(r)
			switch {
			case isEscaped:
				isEscaped = false
				if openQuote == '"' && r != '"' && r != '\\' {
					text = `\` + text
				}
			case r == '\\' && openQuote != '\'':
				isEscaped = true
				text = ""
			case r == openQuote:
				openQuote = 0
				text = ""
			case openQuote == 0 && (r == '"' || r == '\''):
				openQuote = r
				text = ""
			case openQuote == 0 && strings.ContainsRune(" \t\r\n", r):
				end()
				continue
			}
			word = word.add(segment{text: text})
			isInWord = true
		}
	}
	end()
	return words
}
