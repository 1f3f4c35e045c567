package compiler

import (
	"regexp"
	"strings"
	"sync"

	"dagc/lang/diag"
)

// foreignBracesPattern matches a `{{ … }}` that is written like a Go template action or an awk block.
var foreignBracesPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\{\{(?:` + strings.Join([]string{
		`-?\s*[.$]`,                         // {{.Name}}, {{$name}}
		`-?\s*\w+\s+[.$"]`,                  // {{json .Names}}, {{print $1}}
		`-?\s*(?:if|range|with)\s.*\s\(?\.`, // {{if eq .State "up"}}
		`-?\s*print(?:f|ln)?\b`,             // {{print}}
		`(?:end|else|next|exit)\}\}`,
		`[^"']*\$\d`, // {{total += $2}}
	}, "|") + `)`)
})

// addLiteralBracesHelp replaces the help of each error inside braces that are meant for another program.
// It runs on errors only, since `{{json .Names}}` is also a valid interpolation where `json` is declared.
func addLiteralBracesHelp(diagnostics diag.List) {
	for _, diagnostic := range diagnostics {
		if diagnostic.Severity == diag.Warning || diagnostic.Span.Source == nil {
			continue
		}
		braces := findEnclosingBraces(diagnostic.Span)
		if !foreignBracesPattern().MatchString(braces) {
			continue
		}
		diagnostic.Fix = nil
		if strings.ContainsAny(braces, `'\`) {
			diagnostic.Helpf("if these braces are meant for another program, write {{ '{{' }} for the opening pair")
		} else {
			diagnostic.Helpf("if these braces are meant for another program, write {{ '%s' }}", braces)
		}
	}
}

// findEnclosingBraces returns the single-line `{{ … }}` in which span starts, or "".
func findEnclosingBraces(span diag.Span) string {
	line, lineStart := span.Source.Line(span.StartPosition().Line)
	column := int(span.Start) - lineStart
	start := strings.LastIndex(line[:max(0, min(column+len("{{"), len(line)))], "{{")
	if start < 0 {
		return ""
	}
	length := strings.Index(line[start:], "}}")
	if length < 0 || start+length < column {
		return ""
	}
	return line[start : start+length+len("}}")]
}
