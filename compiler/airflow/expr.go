package airflow

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"dagc/lang"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// expr is an expression of the .dag language, with what is known of its value.
type expr struct {
	code string
	kind ir.Kind
	// isConstant is set if value is the expression's value: nil, a bool, a number, a string or a duration.
	isConstant bool
	value      value.Value
	// items and names are the elements and keys of a list or map literal.
	items []expr
	names []string
	// needsParens is set if code must be parenthesized to be an operand.
	needsParens bool
	// isUntrusted marks text that the dag's author does not control.
	isUntrusted bool
	// needsSplitting marks text that a shell should split into zero or several words.
	needsSplitting bool
	// reopensQuotes marks text that should close the enclosing quotes and reopen them.
	reopensQuotes bool
	// isOptional marks a param that is nil unless a run sets it.
	isOptional bool
	// isSet returns the truth value of a name that is not itself a value.
	isSet func() expr
	// zone is the timezone in which Airflow would show a time.
	zone string
	// outputTask is set if the expression is that task's entire output.
	outputTask *task
}

// kindName is the kind of a name that is not yet a value, such as `var.value` or `macros`.
const kindName ir.Kind = "name"

func (x expr) String() string { return x.code }

func formatExpr(kind ir.Kind, format string, args ...any) expr {
	for _, arg := range args {
		if x, ok := arg.(expr); ok && x.kind == kindName {
			panicUnsupported("`%s` has no translation as a value", x.code)
		}
	}
	return expr{kind: kind, code: fmt.Sprintf(format, args...)}
}

// inheritTaint marks x as untrusted if any of inputs is.
func (x expr) inheritTaint(inputs ...expr) expr {
	x.isUntrusted = x.isUntrusted || slices.ContainsFunc(inputs, func(input expr) bool { return input.isUntrusted })
	return x
}

// mayNeedSplitting reports whether x may be text that the source wrote as zero or several shell words.
func (x expr) mayNeedSplitting() bool {
	text, isText := x.value.(string)
	return x.needsSplitting || isText && !isWord(text)
}

func isWord(text string) bool { return text != "" && !strings.ContainsAny(text, " \t\n") }

func (x expr) asOperand() expr {
	if x.needsParens {
		x.code = "(" + x.code + ")"
		x.needsParens = false
	}
	return x
}

func newInfix(kind ir.Kind, left expr, op string, right expr) expr {
	x := formatExpr(kind, "%s %s %s", left.asOperand(), op, right.asOperand()).inheritTaint(left, right)
	x.needsParens = true
	x.zone = left.zone
	x.needsSplitting = (op == "+" || op == "??") && (left.mayNeedSplitting() || right.mayNeedSplitting())
	return x
}

func newConditional(condition, thenBranch, elseBranch expr) expr {
	if condition.isConstant {
		return map[bool]expr{true: thenBranch, false: elseBranch}[condition.value == true]
	}
	x := formatExpr(thenBranch.kind, "%s ? %s : %s", condition.asOperand(), thenBranch.asOperand(), elseBranch.asOperand()).inheritTaint(thenBranch, elseBranch)
	x.needsSplitting = thenBranch.mayNeedSplitting() || elseBranch.mayNeedSplitting()
	x.needsParens = true
	x.zone = thenBranch.zone
	if thenBranch.kind != elseBranch.kind {
		x.kind = ir.KindAny
	}
	return x
}

// orElse returns x with fallback as its default if it is missing or nil.
func (x expr) orElse(fallback expr) expr {
	if x.isConstant && x.value == nil {
		return fallback
	} else if x.isConstant {
		return x
	}
	return newInfix(x.kind, x, "??", fallback)
}

func newConstant(v value.Value) expr {
	x := expr{isConstant: true, value: v, kind: ir.KindAny}
	switch v := v.(type) {
	case string:
		x.kind = ir.KindString
		x.code = quote(v)
		return x
	case time.Duration:
		x.kind = ir.KindDuration
		x.code = ir.Duration(v).String()
		x.needsParens = v < 0
		return x
	case bool:
		x.kind = ir.KindBool
	case int:
		x.kind = ir.KindInt
	case float64:
		x.kind = ir.KindFloat
	}
	x.code = eval.Literal(v)
	return x
}

// quote returns text as a string literal without interpolations.
func quote(text string) string {
	quoted := strconv.Quote(text)
	if !strings.Contains(text, "{{") && lang.EscapeJinjaTags(text) == text {
		return quoted
	}
	return "'" + strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`).Replace(quoted[1:len(quoted)-1]) + "'"
}

func collectCode(items []expr) []string {
	codes := make([]string, len(items))
	for i, item := range items {
		codes[i] = formatExpr("", "%s", item).code
	}
	return codes
}

func newList(items ...expr) expr {
	return expr{kind: ir.KindList, code: formatBracketed("[", collectCode(items), "]"), items: append([]expr{}, items...)}.inheritTaint(items...)
}

func newStringList(texts ...string) expr {
	var items []expr
	for _, text := range texts {
		items = append(items, newConstant(text))
	}
	return newList(items...)
}

func newMap(names []string, items []expr) expr {
	codes := make([]string, len(items))
	for i, item := range items {
		codes[i] = formatExpr("", "%s: %s", formatName(names[i]), item).code
	}
	return expr{kind: ir.KindMap, code: formatBracketed("{", codes, "}"), items: append([]expr{}, items...), names: names}.inheritTaint(items...)
}

// formatBracketed returns a bracketed list on one line, or one item per line if it is long.
func formatBracketed(opening string, items []string, closing string) string {
	line := strings.Join(items, ", ")
	if len(line) > 90 && len(items) > 1 {
		line = "\n" + strings.Join(items, ",\n") + ",\n"
	}
	return opening + line + closing
}

// selectMember returns x.name, of a value whose type is not known.
func (x expr) selectMember(key string) expr {
	if position := slices.Index(x.names, key); position >= 0 {
		return x.items[position]
	} else if formatName(key) == key {
		return formatExpr(ir.KindAny, "%s.%s", x.asOperand(), key).inheritTaint(x)
	}
	return formatExpr(ir.KindAny, "%s[%s]", x.asOperand(), quote(key)).inheritTaint(x)
}

// reservedWords lists the words that must be quoted when used as names.
const reservedWords = " true false nil in not and or let if else for each as matches contains startsWith endsWith return dag param define import asset defaults type test "

// formatName returns text as a task or field name, quoted if necessary.
func formatName(text string) string {
	if ir.IsIdentifier(text) && !strings.Contains(reservedWords, " "+text+" ") {
		return text
	}
	return quote(text)
}

var nonIdentifierPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^\pL\p{Mn}\p{Mc}\p{Nd}_]+`) })

// toIdentifier converts text to a valid name for a template, a parameter or a module.
func toIdentifier(text string) string {
	text = nonIdentifierPattern().ReplaceAllString(text, "_")
	if !ir.IsIdentifier(text) {
		text = "_" + text
	}
	if formatName(text) != text {
		text += "_"
	}
	return text
}

// makeUniqueName returns base, with the smallest numeric suffix needed for isTaken to be false.
func makeUniqueName(base string, isTaken func(string) bool) string {
	candidate := base
	for n := 2; isTaken(candidate); n++ {
		candidate = fmt.Sprintf("%s_%d", base, n)
	}
	return candidate
}

// toBool returns the truth value of x under Python's rules.
func (x expr) toBool() expr {
	switch {
	case x.isConstant:
		return newConstant(x.value != nil && x.value != false && x.value != 0 && x.value != 0.0 && x.value != "")
	case x.items != nil:
		return newConstant(len(x.items) > 0)
	case x.kind == kindName && x.code == "dag_run":
		return newConstant(true)
	case x.isSet != nil:
		return x.isSet()
	}
	switch x.kind {
	case ir.KindBool:
		return x
	case ir.KindString:
		return newInfix(ir.KindBool, x, "!=", newConstant(""))
	case ir.KindInt, ir.KindFloat:
		return newInfix(ir.KindBool, x, "!=", newConstant(0))
	case ir.KindList, ir.KindMap:
		return newInfix(ir.KindBool, formatExpr(ir.KindInt, "len(%s)", x), ">", newConstant(0))
	}
	return newInfix(ir.KindBool, formatExpr(ir.KindString, "toJSON(%s)", x), "not in", newStringList("null", "false", "0", `""`, "[]", "{}"))
}

// formatBlock returns text as a fenced block.
func formatBlock(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + "\n" + text + "\n" + fence
}

// indentBlock indents a fenced block to depth, since the formatter does not reindent blocks.
func indentBlock(code string, depth int) string {
	if !strings.HasPrefix(code, "```") {
		return code
	}
	lines := strings.Split(code, "\n")
	for i := 1; i < len(lines); i++ {
		if i == len(lines)-1 {
			lines[i] = strings.Repeat("  ", depth) + lines[i]
		} else if lines[i] != "" {
			lines[i] = strings.Repeat("  ", depth+1) + lines[i]
		}
	}
	return strings.Join(lines, "\n")
}

// formatComment writes text as a comment, with a line end.
func formatComment(text string) string {
	var out strings.Builder
	for line := range strings.Lines(strings.TrimSpace(strings.ReplaceAll(text, "\r", ""))) {
		out.WriteString(strings.TrimRight("// "+line, " \t\n") + "\n")
	}
	return out.String()
}
