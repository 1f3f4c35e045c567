package reroll

import (
	"encoding/json/v2"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"dagc/compiler"
	"dagc/lang"
	"dagc/spec/ir"
)

// areEquivalent reports whether two units have no errors, and dags with the same settings, tasks, edges and
// documentation. rewritten must also have no more warnings than original.
func areEquivalent(original, rewritten *compiler.Unit) bool {
	if original.Diagnostics.HasErrors() || rewritten.Diagnostics.HasErrors() {
		return false
	}
	expected, expectedErr := encodeCanonical(original)
	actual, actualErr := encodeCanonical(rewritten)
	hasNewWarnings := len(rewritten.Diagnostics) > len(original.Diagnostics)
	return expectedErr == nil && actualErr == nil && string(expected) == string(actual) && !hasNewWarnings
}

// encodeCanonical returns the IR of unit in order of id, without source positions, and with constants folded.
func encodeCanonical(unit *compiler.Unit) ([]byte, error) {
	var dags []*ir.Dag
	for _, d := range unit.Dags {
		slices.SortFunc(d.Tasks, func(a, b *ir.Task) int { return strings.Compare(a.ID, b.ID) })
		slices.SortFunc(d.Groups, func(a, b *ir.Group) int { return strings.Compare(a.ID, b.ID) })
		dags = append(dags, d.Dag)
	}
	slices.SortFunc(dags, func(a, b *ir.Dag) int { return strings.Compare(a.ID, b.ID) })
	return json.Marshal(dags, json.Deterministic(true), json.WithMarshalers(json.JoinMarshalers(
		json.MarshalFunc(func(ir.Span) ([]byte, error) { return []byte("null"), nil }),
		json.MarshalFunc(func(x ir.Expr) ([]byte, error) { return json.Marshal(formatCanonical(x)) }),
	)))
}

// formatCanonical returns text that is equal for expressions that differ only in where a constant string is
// divided: between the arguments of text(), or by raw() in a script.
func formatCanonical(x ir.Expr) string {
	var constant string
	if json.Unmarshal(x.Value, &constant) == nil && x.Value.Kind() == '"' {
		return "template " + escapeDelimiters(constant)
	}
	switch {
	case x.Value != nil:
		return "value " + string(x.Value)
	case x.Code != "":
		return "code " + foldTextCalls(x.Code)
	}
	var text strings.Builder
	text.WriteString("template ")
	for _, part := range x.Parts {
		if part.Interpolation == nil {
			text.WriteString(escapeDelimiters(part.Text))
		} else if rawText, isRaw := getRawConstant(part.Interpolation.Code); isRaw {
			text.WriteString(escapeDelimiters(rawText))
		} else {
			text.WriteString("\n" + escapeDelimiters(formatCanonical(*part.Interpolation)) + "\n")
		}
	}
	return text.String()
}

// escapeDelimiters escapes the newlines in text, with which formatCanonical delimits an interpolation.
func escapeDelimiters(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), "\n", `\n`)
}

// getRawConstant returns the text that code splices, if it is a call of raw() with a constant.
func getRawConstant(code string) (string, bool) {
	argument, isRaw := strings.CutPrefix(code, "raw(")
	text, isConstant := parseConstant(strings.TrimSuffix(argument, ")"))
	return text, isRaw && isConstant
}

// parseConstant returns the text of code, if it is a string literal or an int.
func parseConstant(code string) (string, bool) {
	if number, err := strconv.Atoi(code); err == nil {
		return strconv.Itoa(number), true
	}
	text, err := strconv.Unquote(code)
	return text, err == nil
}

// foldTextCalls joins the adjacent constant arguments of each call of text() in code.
func foldTextCalls(code string) string {
	if !strings.Contains(code, "text(") {
		return code
	}
	file := parseSource("let x = " + code)
	if file.Errors.HasErrors() {
		return code
	}
	source := file.Source.Text
	var out strings.Builder
	offset := 0
	lang.Walk(file.Stmts[0].(*lang.LetDecl).Value, func(node lang.Expr) bool {
		call, isCall := node.(*lang.Call)
		if !isCall || call.Callee.Span().Text() != "text" || int(call.Span().Start) < offset {
			return true
		}
		out.WriteString(source[offset:call.Span().Start] + "text(")
		constant := ""
		for _, argument := range call.Args {
			if text, isConstant := parseConstant(argument.Value.Span().Text()); isConstant {
				constant += text
			} else {
				fmt.Fprintf(&out, "%q, %s, ", constant, foldTextCalls(argument.Value.Span().Text()))
				constant = ""
			}
		}
		fmt.Fprintf(&out, "%q)", constant)
		offset = int(call.Span().End)
		return false
	})
	return out.String() + source[offset:]
}
