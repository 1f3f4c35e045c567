package lang

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"dagc/lang/diag"
)

// jinjaTagPattern captures a complete Jinja statement or comment. A statement needs one of Jinja's keywords
// and a comment needs inner spaces, so that `printf '{%s}'`, `like '{%'` and `${#array[@]}` do not match.
var jinjaTagPattern = sync.OnceValue(func() *regexp.Regexp {
	const (
		withOperands    = `(?:if|elif|for|set|with|macro|call|filter|block|extends|include|import|from|do)[\s(].*?`
		withoutOperands = `(?:else|raw|end(?:if|for|set|with|macro|call|filter|block|raw))\s*[-+]?`
		statement       = `\{%[-+]?\s*(?:` + withOperands + `|` + withoutOperands + `)%\}`
		comment         = `\{#-?\s.*?\s-?#\}`
	)
	return regexp.MustCompile(`(?s)(` + statement + `)|(?:^|[^$])(` + comment + `)`)
})

// findJinjaTag returns the byte range of the first Jinja tag in text.
func findJinjaTag(text string) (start, end int, found bool) {
	if !mayContainJinjaTag(text) {
		return 0, 0, false
	}
	match := jinjaTagPattern().FindStringSubmatchIndex(text)
	if match == nil {
		return 0, 0, false
	}
	return max(match[2], match[4]), match[1], true // The group that did not match is at -1.
}

// commentPatterns captures a comment of each script language. The other alternatives consume quoted text.
var commentPatterns = sync.OnceValue(func() map[string]*regexp.Regexp {
	return map[string]*regexp.Regexp{
		"bash": regexp.MustCompile(`(?s)\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?:^|[\s;])(#[^\n]*)`),
		"sql":  regexp.MustCompile(`(?s)'[^']*'|"[^"]*"|(--[^\n]*|/\*.*?\*/|(?:^|\s)#[ \t][^\n]*)`),
	}
})

// CheckJinjaTags returns an error for the first Jinja tag in s that is outside the comments of language, or nil.
// If language is empty, the comments of every script language are skipped. The two quote styles that have no
// interpolations are not checked, since all braces are literal in them.
func (s *String) CheckJinjaTags(language string) *diag.Diagnostic {
	span := s.Span()
	if quote := span.Source.Text[span.Start:s.Start]; quote == "'" || quote == "`" {
		return nil
	}
	if !slices.ContainsFunc(s.Text, mayContainJinjaTag) {
		return nil
	}
	isComment := markComments(strings.Join(s.Text, "_"), language)
	for index, text := range s.Text {
		for offset := 0; ; {
			start, end, found := findJinjaTag(text[offset:])
			if !found {
				break
			}
			start += offset
			if !isComment[start] {
				tagSpan := span.Source.Span(s.Offset(index, start), s.Offset(index, offset+end-1)+1)
				return diag.Errorf(tagSpan, "jinja-tag", "Jinja tags are not evaluated, so this one would stay in the text").
					Helpf("use an expression, as in {{ condition ? \"a\" : \"b\" }}; if the tag is meant for another program, "+
						"start it with {{ '%s' }}", text[start:start+2])
			}
			offset += end
		}
		isComment = isComment[len(text)+1:]
	}
	return nil
}

// markComments reports for each offset of text, and for its end, whether it is in a comment of language.
func markComments(text, language string) []bool {
	isComment := make([]bool, len(text)+1)
	for name, pattern := range commentPatterns() {
		if language != "" && language != name {
			continue
		}
		for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
			for offset := match[2]; offset < match[3]; offset++ {
				isComment[offset] = true
			}
		}
	}
	return isComment
}

func mayContainJinjaTag(text string) bool {
	return strings.Contains(text, "%}") || strings.Contains(text, "#}")
}

// EscapeJinjaTags returns the source text of a string with the opening of each Jinja tag written as an interpolation.
func EscapeJinjaTags(text string) string {
	var escaped strings.Builder
	for {
		start, _, found := findJinjaTag(text)
		if !found {
			return escaped.String() + text
		}
		escaped.WriteString(text[:start] + "{{ '" + text[start:start+2] + "' }}")
		text = text[start+2:]
	}
}
