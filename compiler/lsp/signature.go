package lsp

import (
	"slices"
	"strings"

	"go.lsp.dev/protocol"

	"dagc/compiler"
	"dagc/compiler/internal/symbols"
	"dagc/lang"
	"dagc/lang/diag"
)

func (s *server) signatureHelp(cur cursor) *protocol.SignatureHelp {
	if help := buildSignatureHelp(cur.unit, cur.offset-1); help != nil || !cur.unit.Diagnostics.HasErrors() {
		return help
	}
	p := newProbe(cur) // The call may be too incomplete to compile.
	return buildSignatureHelp(s.compileProbe(p, placeholder), len(p.before))
}

// buildSignatureHelp describes the innermost call whose arguments contain the byte at offset.
func buildSignatureHelp(u *compiler.Unit, offset int) *protocol.SignatureHelp {
	opener, commas := findTokenAt(u.Syntax.Tokens, offset).findOpener()
	for opener.index > 0 && (!opener.peek(0).Is("(") || opener.peek(-1).Kind != lang.Word) {
		opener.index--
		opener, commas = opener.findOpener()
	}
	if opener.index <= 0 {
		return nil
	}
	uses := findUsesAt(u, u.Path, int(opener.peek(-1).Span.Start))
	index := slices.IndexFunc(uses, func(use symbols.Use) bool { return use.Symbol.Signature != "" && use.Span != use.Symbol.Def })
	if index < 0 {
		return nil
	}
	argumentStart, argumentIndex := opener, len(commas)
	if argumentIndex > 0 {
		argumentStart = commas[0]
	}
	if opener.peek(-2).Is("|") {
		argumentIndex++ // A pipe gives the first argument.
	}
	help := &protocol.SignatureHelp{}
	for i, label := range formatSignatures(uses[index].Symbol) {
		info := protocol.SignatureInformation{Label: label, Documentation: newMarkdown(uses[index].Symbol.Doc)}
		activeIndex := argumentIndex
		for j, p := range findParameterSpans(label) {
			from := utf16Length(label[:p.Start])
			info.Parameters = append(info.Parameters, protocol.ParameterInformation{Label: protocol.ParameterInformationLabelTuple{from, from + utf16Length(p.Text())}})
			if argumentStart.peek(2).Is("=") && argumentStart.peek(1).Is(leadingWord(p.Text())) || j < argumentIndex && strings.HasSuffix(p.Text(), "...") {
				activeIndex = j
			}
		}
		info.ActiveParameter = protocol.NewNullable(uint32(activeIndex))
		help.Signatures = append(help.Signatures, info)
		if help.ActiveSignature == nil && activeIndex < len(info.Parameters) {
			help.ActiveSignature = new(uint32(i))
			help.ActiveParameter = info.ActiveParameter
		}
	}
	return help
}

// formatSignatures returns each overload of a template or a function, on one line.
func formatSignatures(symbol symbols.Symbol) []string {
	start := symbol.Name + "("
	return strings.Split(strings.ReplaceAll(strings.Join(strings.Fields(stripComments(symbol.Signature)), " "), " or "+start, "\n"+start), "\n")
}

func stripComments(text string) string {
	if strings.Contains(text, "//") {
		for _, comment := range slices.Backward(lang.Parse(diag.NewSource("", []byte(text))).Comments) {
			text = text[:comment.Span.Start] + text[comment.Span.End:]
		}
	}
	return text
}

// findParameterSpans returns the span of each parameter in signature.
func findParameterSpans(signature string) (list []diag.Span) {
	tokens := lang.Parse(diag.NewSource("", []byte(signature))).Tokens
	openIndex := slices.IndexFunc(tokens, func(t lang.Token) bool { return t.Is("(") })
	if openIndex < 0 {
		return nil
	}
	for first, i, end := openIndex+1, openIndex+1, int(tokens[openIndex].Match); i <= end && first < end; i++ {
		if i == end || tokens[i].Is(",") {
			list = append(list, tokens[first].Span.Through(tokens[i-1].Span))
			first = i + 1
		} else if tokens[i].Opens() {
			i = int(tokens[i].Match)
		}
	}
	return list
}
