// Package lang parses the text of a .dag file into a syntax tree.
//
// A hand-written lexer produces tokens and pairs their brackets. The parser splits them into statements,
// parses each with a participle grammar, and passes every expression to expr's parser. An error invalidates
// only its own statement or expression, so one pass reports all independent errors, and the tree is always
// complete. Every span lies within the source, and no input panics.
package lang

import (
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"dagc/lang/diag"
)

// Parse parses a .dag file.
func Parse(source *diag.Source) *File {
	file := &File{Source: source}
	if diagnostic := CheckEncoding(source); diagnostic != nil {
		file.Errors = diag.List{diagnostic}
		return file
	}
	l := lexer{source: source, text: source.Text, atLineStart: true, tokens: make([]Token, 0, min(len(source.Text)/3, 1<<22))}
	for l.pos < len(l.text) && len(l.errors) <= maxErrors {
		l.scanNext()
	}
	file.Errors = l.errors
	file.Comments = l.comments
	if len(file.Errors) <= maxErrors {
		var unmatched diag.List
		file.Tokens, unmatched = matchBrackets(l.tokens)
		file.Errors = append(file.Errors, unmatched...)
		p := parser{file: file, tokens: file.Tokens, errors: &file.Errors}
		file.Stmts = p.parseStatements(0, len(p.tokens))
	}
	if len(file.Errors) > 0 {
		if diagnostic := checkPython(source); diagnostic != nil {
			return &File{Source: source, Errors: diag.List{diagnostic}}
		}
	}
	if len(file.Errors) > maxErrors {
		file.Errors = file.Errors.Sorted()
		file.Stmts = nil
		file.Errors = file.Errors[:min(len(file.Errors), maxErrors)]
		last := file.Errors[len(file.Errors)-1].Span
		file.Errors.Errorf(last, "too-many-errors", "the file has more than %d syntax errors, and was read no further", maxErrors)
	}
	return file
}

// ParseTemplate parses a whole file as the content of one interpolated string.
func ParseTemplate(source *diag.Source) *String {
	l := lexer{source: source, text: source.Text}
	token := Token{Span: source.Span(0, len(source.Text)), Literal: l.scanTemplate(0, len(source.Text), "")}
	return (&parser{file: &File{Source: source}}).parseString(&token)
}

// CheckEncoding returns an error at the first byte that is not UTF-8 text, or nil.
func CheckEncoding(source *diag.Source) *diag.Diagnostic {
	text := source.Text
	if utf8.ValidString(text) && !strings.Contains(text, "\x00") {
		return nil
	}
	offset := 0
	for {
		r, size := utf8.DecodeRuneInString(text[offset:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			break
		}
		offset += size
	}
	return diag.Errorf(source.Span(offset, offset+1), "invalid-utf8", "the file is not valid UTF-8 text: it has the byte 0x%02X here", text[offset]).
		Helpf("save it with the UTF-8 encoding")
}

var (
	pythonLinePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^(from [\w.]+ import |import airflow|with (\w+\.)?DAG\(|\w+ = DAG\(|@dag\b|def \w+\().*`)
	})
	dagLinePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\s*(dag \S+ *\{|@task.*\{ *$)`) })
)

// checkPython detects a Python DAG, so that it gets one diagnostic instead of many syntax errors.
func checkPython(source *diag.Source) *diag.Diagnostic {
	match := pythonLinePattern().FindStringIndex(source.Text)
	if match == nil || dagLinePattern().MatchString(source.Text) {
		return nil
	}
	return diag.Errorf(source.Span(match[0], match[1]), "python-source", "this is Python, and dagc reads the .dag language").
		Helpf("`dagc import airflow` translates a Python DAG, and `dagc init` writes a starter file")
}
