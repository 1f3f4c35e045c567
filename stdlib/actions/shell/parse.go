package shell

import (
	"errors"
	"iter"
	"strconv"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// A placeholder is an interpolation's index between two Unicode noncharacters. A shell reads it as plain
// text in every context, and it cannot continue a variable name.
const (
	placeholderStart = "\uFDD0"
	placeholderEnd   = "\uFDD1"
)

func formatPlaceholder(index int) string {
	return placeholderStart + strconv.Itoa(index) + placeholderEnd
}

// findPlaceholders yields the interpolation index and the byte offset of each placeholder in text.
func findPlaceholders(text string) iter.Seq2[int, int] {
	return func(yield func(index, offset int) bool) {
		for offset := 0; ; offset += len(placeholderStart) {
			next := strings.Index(text[offset:], placeholderStart)
			if next < 0 {
				return
			}
			offset += next
			number, _, _ := strings.Cut(text[offset+len(placeholderStart):], placeholderEnd)
			if index, err := strconv.Atoi(number); err == nil && !yield(index, offset) {
				return
			}
		}
	}
}

func hasPlaceholder(text string) bool { return strings.Contains(text, placeholderStart) }

// joinWithPlaceholders concatenates the pieces of a script with a placeholder between consecutive pieces.
func joinWithPlaceholders(pieces []string) (string, error) {
	var text strings.Builder
	for i, piece := range pieces {
		if strings.Contains(piece, "\x00") {
			return "", errors.New("the script contains a NUL character, which bash cannot read")
		}
		if len(pieces) > 1 && hasPlaceholder(piece) {
			return "", errors.New("the script contains the noncharacter U+FDD0, which dagc reserves")
		}
		if i > 0 {
			text.WriteString(formatPlaceholder(i - 1))
		}
		text.WriteString(piece)
	}
	return text.String(), nil
}

// locateOffset converts an offset in the result of joinWithPlaceholders to a piece index and an offset in
// that piece. An offset inside a placeholder maps to the end of the preceding piece.
func locateOffset(pieces []string, offset int) (piece, pieceOffset int) {
	for piece = range len(pieces) - 1 {
		size := len(pieces[piece]) + len(formatPlaceholder(piece))
		if offset < size {
			return piece, min(offset, len(pieces[piece]))
		}
		offset -= size
	}
	piece = len(pieces) - 1
	return piece, min(offset, len(pieces[piece]))
}

var parserPool = sync.Pool{New: func() any { return syntax.NewParser(syntax.Variant(syntax.LangBash)) }}

// syntaxError is a parse error at a byte offset of a script.
type syntaxError struct {
	offset  int
	message string
}

func (e *syntaxError) Error() string { return "shell syntax: " + e.message }

func parseScript(text string) (*syntax.File, *syntaxError) {
	parser := parserPool.Get().(*syntax.Parser)
	defer parserPool.Put(parser)
	file, err := parser.Parse(strings.NewReader(text), "")
	if err == nil && strings.Contains(text, "<<") {
		return file, findUnclosedHeredoc(file)
	} else if err == nil {
		return file, nil
	}
	syntaxErr := &syntaxError{message: err.Error()}
	if e, ok := errors.AsType[syntax.ParseError](err); ok {
		syntaxErr = &syntaxError{int(e.Pos.Offset()), e.Text}
	} else if e, ok := errors.AsType[syntax.LangError](err); ok {
		syntaxErr = &syntaxError{int(e.Pos.Offset()), "bash has no " + e.Feature}
	}
	for index := range findPlaceholders(syntaxErr.message) {
		syntaxErr.message = strings.ReplaceAll(syntaxErr.message, formatPlaceholder(index), "{{ … }}")
	}
	return nil, syntaxErr
}

// findUnclosedHeredoc returns an error for a here-document without a closing delimiter. Bash only warns
// about one, and reads the following commands as its body.
func findUnclosedHeredoc(file *syntax.File) *syntaxError {
	for node := range syntax.Preorder(file) {
		if r, ok := node.(*syntax.Redirect); ok && isHeredoc(r) && !r.ClosePos.IsValid() {
			return &syntaxError{int(r.OpPos.Offset()), "unclosed here-document: its delimiter must be alone on a later line, with no spaces before it"}
		}
	}
	return nil
}
