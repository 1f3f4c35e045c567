package shell

import (
	"strings"

	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// renderScript returns script for display, with each value quoted for its context.
func renderScript(script value.Template) string {
	if len(script.Interpolations) == 0 {
		return script.Text[0]
	}
	var contexts map[int]quoteContext
	if text, err := joinWithPlaceholders(script.Text); err == nil {
		if file, syntaxErr := parseScript(text); syntaxErr == nil {
			contexts = buildContextMap(file).contexts
		}
	}
	var out strings.Builder
	for i, interpolation := range script.Interpolations {
		out.WriteString(script.Text[i])
		if raw, isRaw := interpolation.(value.Raw); isRaw {
			out.WriteString(string(raw))
			continue
		}
		context, isKnown := contexts[i]
		if !isKnown {
			context.quoting = unquotedWord
		}
		words, _ := action.ToArguments(interpolation) // A value that has no text form is reported at run time.
		out.WriteString(renderWords(words, context.quoting))
	}
	out.WriteString(script.Text[len(script.Interpolations)])
	return out.String()
}

func renderWords(words []string, style quoting) string {
	escape, separator := func(word string) string { return word }, " "
	switch style {
	case unquotedWord:
		escape = action.QuoteArgument
	case inDoubleQuotes:
		escape, separator = strings.NewReplacer(`\`, `\\`, `$`, `\$`, "`", "\\`", `"`, `\"`).Replace, `" "`
	case inSingleQuotes:
		escape, separator = strings.NewReplacer(`'`, `'\''`).Replace, `' '`
	case inANSICQuotes:
		escape, separator = strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace, `' $'`
	case inHeredoc:
		escape = strings.NewReplacer(`\`, `\\`, `$`, `\$`, "`", "\\`").Replace
	default:
	}
	for i, word := range words {
		words[i] = escape(word)
	}
	return strings.Join(words, separator)
}
