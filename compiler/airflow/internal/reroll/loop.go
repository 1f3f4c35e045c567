package reroll

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"dagc/lang"
)

// loop is a `for` statement with one statement in its body for each of its families.
type loop struct {
	families           [][]*candidate
	text, unrolledText string
	// usedNames contains the identifiers that a new variable must not shadow.
	usedNames map[string]bool
	// hasVariableCode is set if the statements have no word of a script or query in common.
	hasVariableCode bool
}

// buildLoop writes the loop for families, which have equal lengths.
func buildLoop(families [][]*candidate) *loop {
	l := &loop{families: families, usedNames: map[string]bool{}}
	var columns []*column
	var unrolled strings.Builder
	for _, family := range families {
		for _, c := range family {
			unrolled.WriteString(c.text + "\n")
			for _, word := range c.words {
				l.usedNames[word] = true
			}
		}
		for i, p := range family[0].pieces {
			c := &column{label: p.label, isSource: p.kind == constantValue || p.kind == fixedSource}
			if p.isCode {
				c.label = "name"
			}
			for _, member := range family {
				c.values = append(c.values, member.pieces[i].text)
			}
			c.split("\n /")
			columns = append(columns, c)
		}
	}
	l.unrolledText = unrolled.String()
	headers := l.declareVariables(selectVariables(columns))
	if len(headers) == 0 {
		return l
	}
	for _, c := range columns {
		for _, leaf := range c.listLeaves() {
			if leaf.unpadded != nil {
				leaf.reference = formatPadding(leaf.unpadded.reference, len(leaf.values[0]))
			}
		}
	}
	l.text = l.formatBody(columns)
	for _, header := range slices.Backward(headers) {
		// The formatter does not indent the lines of a fenced block.
		var indented strings.Builder
		for line := range strings.Lines(l.text) {
			if line != "\n" {
				indented.WriteString("  ")
			}
			indented.WriteString(line)
		}
		l.text = header + " {\n" + indented.String() + "\n}"
	}
	return l
}

// countSavedLines returns how many lines the loop saves, or 0 if it is no clearer than the statements.
func (l *loop) countSavedLines() int {
	if l.text == "" || l.hasVariableCode || 3*len(l.text) > 2*len(l.unrolledText) {
		return 0
	}
	lineCount := 0
	for _, family := range l.families {
		if !family[0].isPart {
			lineCount += len(family) * (strings.Count(family[0].text, "\n") + 1)
		}
	}
	return lineCount - strings.Count(l.text, "\n") - 1
}

func (l *loop) replaceStatements() {
	for _, family := range l.families {
		for _, c := range family {
			c.isReplaced = true
			c.statement.isReplaced = !c.isPart
		}
	}
	first := l.families[0][0].statement
	first.loops = append(first.loops, l.text)
}

// reserveName returns label, with a suffix if usedNames already contains it.
func reserveName(label string, usedNames map[string]bool) string {
	name := label
	for suffix := 2; usedNames[name]; suffix++ {
		name = fmt.Sprintf("%s_%d", label, suffix)
	}
	usedNames[name] = true
	return name
}

// declareVariables sets the reference of each variable, and returns the headers of the nested `for` statements.
func (l *loop) declareVariables(variables []*column) (headers []string) {
	rowCount := len(l.families[0])
	rows := make([][]string, rowCount)
	distinctRows := map[string]bool{}
	for row := range rows {
		for _, variable := range variables {
			rows[row] = append(rows[row], variable.formatValue(row))
		}
		distinctRows[strings.Join(rows[row], "\x00")] = true
	}
	combinationCount := 1
	domains := make([]*column, len(variables))
	for i, variable := range variables {
		variable.isSource = variable.isSource || variable.containsOnlyInts()
		domains[i] = &column{isSource: variable.isSource}
		for _, group := range groupInOrder(variable.values, func(value string) string { return value }) {
			domains[i].values = append(domains[i].values, group[0])
		}
		combinationCount = min(combinationCount*len(domains[i].values), rowCount+1)
	}
	if combinationCount == len(distinctRows) {
		for i, variable := range variables {
			variable.reference = reserveName(cmp.Or(variable.label, "item"), l.usedNames)
			headers = append(headers, "for "+variable.reference+" in "+domains[i].formatValues())
		}
		return headers
	}
	item := reserveName("item", l.usedNames)
	fieldNames := map[string]bool{}
	for i, variable := range variables {
		field := reserveName(cmp.Or(variable.label, "value"), fieldNames)
		variable.reference = item + "." + field
		for row := range rows {
			rows[row][i] = field + ": " + variable.formatValue(row)
		}
	}
	var records strings.Builder
	for _, row := range rows {
		records.WriteString("{" + strings.Join(row, ", ") + "},\n")
	}
	return []string{"for " + item + " in [\n" + records.String() + "]"}
}

// formatValue returns the expression for the value in a row.
func (c *column) formatValue(row int) string {
	if c.isSource {
		return c.values[row]
	}
	return `"` + escapeText(c.values[row]) + `"`
}

// escapeText returns the source of text between double quotes.
func escapeText(text string) string {
	quoted := strconv.Quote(text)
	return lang.EscapeJinjaTags(strings.ReplaceAll(quoted[1:len(quoted)-1], "{{", "{{ '{{' }}"))
}

// formatValues returns the expression for the list of the values, with a range for consecutive numbers.
func (c *column) formatValues() string {
	first, err := strconv.Atoi(c.values[0])
	isRange := err == nil && first >= 0
	width := len(c.values[0])
	var items []string
	for row, value := range c.values {
		items = append(items, c.formatValue(row))
		isRange = isRange && value == fmt.Sprintf("%0*d", width, first+row)
	}
	switch {
	case isRange && c.isSource:
		return fmt.Sprintf("%d..%d", first, first+len(items)-1)
	case isRange:
		return fmt.Sprintf(`map(%d..%d, %s)`, first, first+len(items)-1, formatPadding("#", width))
	}
	return formatList(items)
}

func formatPadding(number string, width int) string {
	return fmt.Sprintf(`pad_left(%s, %d, "0")`, number, width)
}

// formatList returns a list literal whose lines are filled to about 100 columns.
func formatList(items []string) string {
	const maxLineLength = 100
	var lines []string
	for _, item := range items {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(item) < maxLineLength {
			lines[last] += ", " + item
		} else {
			lines = append(lines, item)
		}
	}
	if len(lines) == 1 {
		return "[" + lines[0] + "]"
	}
	return "[\n" + strings.Join(lines, ",\n") + ",\n]"
}

// formatBody writes the first statement of each family. columns contains the column of each of their pieces.
func (l *loop) formatBody(columns []*column) string {
	var body strings.Builder
	for i, family := range l.families {
		if i > 0 {
			previous := l.families[i-1][0]
			body.WriteString("\n")
			if strings.Contains(previous.text+family[0].text, "\n") || previous.name != "" && family[0].name == "" {
				body.WriteString("\n")
			}
		}
		pieces := family[0].pieces
		for j := 0; j < len(pieces); j++ {
			body.WriteString(pieces[j].layout)
			isSimpleString := pieces[j].source == `"` && j+2 < len(pieces) && pieces[j+2].source == `"` &&
				pieces[j+1].kind == quotedText && !pieces[j].isCode
			if isSimpleString && columns[j+1].findTextVariable() != nil {
				body.WriteString(columns[j+1].findTextVariable().reference)
				j += 2
			} else {
				body.WriteString(l.formatPiece(pieces[j], columns[j]))
			}
		}
		columns = columns[len(pieces):]
	}
	return body.String()
}

func (l *loop) formatPiece(p piece, c *column) string {
	if c.isConstant() {
		return p.source
	}
	leaves := c.listLeaves()
	if p.kind == constantValue {
		return leaves[0].reference
	}
	var text strings.Builder
	for _, leaf := range leaves {
		switch {
		case leaf.reference != "" && p.isCode:
			text.WriteString("{{ raw(" + leaf.reference + ") }}")
		case leaf.reference != "":
			text.WriteString("{{ " + leaf.reference + " }}")
		case p.kind == blockText:
			text.WriteString(leaf.values[0])
		default:
			text.WriteString(escapeText(leaf.values[0]))
		}
	}
	hasFixedWord := slices.ContainsFunc(leaves, func(leaf *column) bool {
		return leaf.reference == "" && slices.ContainsFunc([]byte(leaf.values[0]), isWordByte)
	})
	isLong := slices.ContainsFunc(c.values, func(value string) bool { return len(strings.Fields(value)) > 1 })
	l.hasVariableCode = l.hasVariableCode || p.isCode && isLong && !hasFixedWord
	switch p.kind {
	case quotedText, blockText:
		return text.String()
	case taskReference:
		return `task("` + text.String() + `")`
	case taskCall:
		return `task("` + text.String() + `").output`
	}
	return `"` + text.String() + `"`
}
