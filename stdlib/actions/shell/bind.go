package shell

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// boundScript is a script whose interpolations have been replaced with references to shell variables.
type boundScript struct {
	script string
	// assignments is the shell code that sets those variables.
	assignments string
	// isSpliced is true if script contains text that was computed at run time.
	isSpliced bool
}

// edit replaces the bytes from start to end of a script with text.
type edit struct {
	start, end int
	text       string
}

func bindInterpolations(script value.Template) (boundScript, error) {
	code := spliceRaw(script)
	binding := boundScript{isSpliced: len(code.Interpolations) < len(script.Interpolations)}
	var err error
	binding.script, err = joinWithPlaceholders(code.Text)
	if err != nil || len(code.Interpolations) == 0 {
		return binding, err
	}
	file, syntaxErr := parseScript(binding.script)
	if syntaxErr != nil {
		return binding, syntaxErr
	}
	quoteContexts := buildContextMap(file)
	scopes := findFunctionScopes(file)

	var edits []edit
	var assignments strings.Builder
	texts := make([]string, len(code.Interpolations))
	for index, offset := range findPlaceholders(binding.script) {
		if reason := quoteContexts.getRejectReason(index, code.Text[index]); reason != "" {
			return binding, errors.New(reason)
		}
		interpolated, position := code.Interpolations[index], quoteContexts.contexts[index]
		if position.quoting == inComment {
			continue
		}
		_, isList := interpolated.([]value.Value)
		if reason := checkScope(scopes[index], isList && position.expandsList()); reason != "" && position.quoting != inBraceRange {
			return binding, errors.New(reason)
		}
		words, err := convertToWords(interpolated)
		if err != nil {
			return binding, fmt.Errorf("the interpolation after %q: %w", getLineSuffix(code.Text[index]), err)
		}
		texts[index] = strings.Join(words, " ")
		replacement := edit{offset, offset + len(formatPlaceholder(index)), texts[index]}
		switch position.quoting {
		case inLiteralHeredoc:
			continue
		case inBraceRange:
			if _, isInt := interpolated.(int); !isInt {
				return binding, errors.New(rangeTypeMessage)
			}
			binding.isSpliced = true
		default:
			name := "_dagc_" + strconv.Itoa(index)
			if isList && position.expandsList() {
				replacement.text = quoteExpansion(position.quoting, assignArray(&assignments, name, words, scopes[index]))
			} else {
				replacement.text = quoteExpansion(position.quoting, assignScalar(&assignments, name, texts[index], scopes[index]))
			}
			edits = append(edits, escapePrecedingChar(position.quoting, code.Text[index], offset)...)
		}
		edits = append(edits, replacement)
	}
	for i, heredoc := range quoteContexts.literalHeredocs {
		name := "_dagc_document" + strconv.Itoa(i)
		scope := outsideFunction
		for index := range findPlaceholders(heredoc.Hdoc.Lit()) {
			scope = scopes[index]
		}
		edits = append(edits, overrideHeredoc(heredoc, assignScalar(&assignments, name, renderHeredoc(heredoc, texts), scope)))
	}
	binding.script = applyEdits(binding.script, edits)
	binding.assignments = assignments.String()
	return binding, nil
}

const rangeTypeMessage = "an interpolation in a range such as {1..N} must be an int"

// spliceRaw returns script with each result of raw() merged into the surrounding text.
func spliceRaw(script value.Template) (code value.Template) {
	pending := []string{script.Text[0]}
	for i, interpolation := range script.Interpolations {
		if raw, isRaw := interpolation.(value.Raw); isRaw {
			pending = append(pending, string(raw))
		} else {
			code.Text = append(code.Text, strings.Join(pending, ""))
			code.Interpolations = append(code.Interpolations, interpolation)
			pending = pending[:0]
		}
		pending = append(pending, script.Text[i+1])
	}
	code.Text = append(code.Text, strings.Join(pending, ""))
	return code
}

func convertToWords(v value.Value) ([]string, error) {
	words, err := action.ToArguments(v)
	if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, "\x00") }) {
		return nil, errors.New("its value contains a NUL character, which is invalid in a shell word; encode it, as with toBase64()")
	}
	return words, err
}

func getLineSuffix(text string) string {
	line := []rune(text[strings.LastIndexByte(text, '\n')+1:])
	return string(line[max(0, len(line)-30):])
}

// assignScalar writes the assignment of text to the variable name, and returns the variable's expansion.
func assignScalar(assignments *strings.Builder, name, text string, scope functionScope) (expansion string) {
	// Exporting a longer text would keep every program from starting. Without it, only unsetCheck fails.
	if (scope == exportedFunction || scope == allExportFunction) && len(text) <= maxInlineBytes {
		assignments.WriteString("export ")
	}
	fmt.Fprintf(assignments, "%s=%s\n", name, singleQuote(text))
	if scope == outsideFunction {
		return "${" + name + "}"
	}
	return "${" + name + unsetCheck + "}"
}

// assignArray writes the assignment of words to the array name, and returns the array's expansion.
func assignArray(assignments *strings.Builder, name string, words []string, scope functionScope) (expansion string) {
	assignments.WriteString(name + "=(")
	for _, word := range words {
		assignments.WriteString(singleQuote(word) + " ")
	}
	assignments.WriteString(")\n")
	if scope == outsideFunction || len(words) == 0 { // Bash treats an empty array as unset.
		return "${" + name + "[@]}"
	}
	return "${" + name + "[@]" + unsetCheck + "}"
}

func singleQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// quoteExpansion returns shell code that yields the value of expansion, unsplit, in the given quoting style.
func quoteExpansion(style quoting, expansion string) string {
	switch style {
	case unquotedWord:
		return `"` + expansion + `"`
	case inSingleQuotes:
		return `'"` + expansion + `"'`
	case inANSICQuotes:
		return `'"` + expansion + `"$'`
	default:
		return expansion
	}
}

// escapePrecedingChar returns an edit that escapes a trailing \ or $ of precedingText, which would otherwise
// combine with the variable reference at offset.
func escapePrecedingChar(style quoting, precedingText string, offset int) []edit {
	isActive := style != inSingleQuotes && countTrailing(precedingText, `\`)%2 == 1
	if dollars := countTrailing(precedingText, "$"); dollars > 0 && style != inSingleQuotes && style != inANSICQuotes {
		escaped := countTrailing(precedingText[:len(precedingText)-dollars], `\`) % 2
		isActive = (dollars-escaped)%2 == 1
	}
	if !isActive {
		return nil
	}
	return []edit{{offset - 1, offset - 1, `\`}}
}

func countTrailing(text, char string) int { return len(text) - len(strings.TrimRight(text, char)) }

// renderHeredoc returns the body of a quoted here-document with texts substituted, without its final
// newline.
func renderHeredoc(heredoc *syntax.Redirect, texts []string) string {
	var body strings.Builder
	for line := range strings.Lines(heredoc.Hdoc.Lit()) {
		if heredoc.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		body.WriteString(line)
	}
	text := strings.TrimSuffix(body.String(), "\n")
	var edits []edit
	for index, offset := range findPlaceholders(text) {
		edits = append(edits, edit{offset, offset + len(formatPlaceholder(index)), texts[index]})
	}
	return applyEdits(text, edits)
}

// overrideHeredoc returns an edit that redirects the descriptor of a quoted here-document again, to a
// here-string of expansion. The here-document stays in the script, where nothing in it is expanded.
func overrideHeredoc(heredoc *syntax.Redirect, expansion string) edit {
	descriptor := ""
	if heredoc.N != nil {
		descriptor = heredoc.N.Value
	}
	end := int(heredoc.Word.End().Offset())
	return edit{end, end, fmt.Sprintf(` %s<<<"%s"`, descriptor, expansion)}
}

func applyEdits(text string, edits []edit) string {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	copiedBytes := 0
	for _, e := range edits {
		out.WriteString(text[copiedBytes:e.start])
		out.WriteString(e.text)
		copiedBytes = e.end
	}
	out.WriteString(text[copiedBytes:])
	return out.String()
}
