package logs

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// EscapePattern matches ANSI control sequences. It captures the parameters of an SGR (style) sequence.
var EscapePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(?:\[([0-9;:]*)m|\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])?`)
})

// zeroErrorsPattern matches a lower-case report that there were no errors, such as "0 error rows" or "error: 0".
var zeroErrorsPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[\s(])(?:0|no|zero|without) (?:fatal )?error|error(?: \w+)?[:=] ?0(?:$|[\s,;)])`)
})

var errorMarkers = []string{
	"error:", "error ", "error]", "error</span>", "exception:", ".errors.", "fatal", "panic:", "traceback (",
	"command not found", ": not found", "no such file or directory", "permission denied", "operation not permitted",
	"connection refused", "connection reset", "timed out", "could not ", "failed to ", "unable to ", ": cannot ",
	"no space left", "out of memory", "segmentation fault", "unbound variable",
}

// IsErrorLine reports whether line seems to report an error.
func IsErrorLine(line string) bool {
	line = strings.ToLower(line)
	if strings.Contains(line, "error") {
		line = zeroErrorsPattern().ReplaceAllString(line, " ")
	}
	return slices.ContainsFunc(errorMarkers, func(marker string) bool { return strings.Contains(line, marker) })
}

// FindLastErrorLine returns the last line of text that seems to report an error, without its styles, or else "".
func FindLastErrorLine(text string) string { return findLastLine(text, IsErrorLine) }

// FindLastLine returns the last line of text that is not blank, without its styles, or else "".
func FindLastLine(text string) string {
	return findLastLine(text, func(line string) bool { return strings.TrimSpace(line) != "" })
}

func findLastLine(text string, matches func(string) bool) string {
	isLineBreak := func(r rune) bool { return r == '\n' || r == '\r' }
	for _, line := range slices.Backward(strings.FieldsFunc(EscapePattern().ReplaceAllString(text, ""), isLineBreak)) {
		if matches(line) {
			return strings.TrimSpace(line)
		}
	}
	return ""
}
