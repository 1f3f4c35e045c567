package store

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Operator is the comparison of a Condition.
type Operator string

// The operators. A field that has no value satisfies none of them.
const (
	Equal    Operator = "IN"
	NotEqual Operator = "NOT IN"
	AtLeast  Operator = ">="
	Above    Operator = ">"
	AtMost   Operator = "<="
	Below    Operator = "<"
	// Like matches a substring, case-insensitively and with the wildcards % and _. Contains has no wildcards.
	Like     Operator = "like"
	Contains Operator = "contains"
	// HasPrefix is case-sensitive.
	HasPrefix Operator = "prefix"
)

// Condition compares a field of a listing with Values. It holds if it does for any of them, or with NotEqual for all.
type Condition struct {
	// Field is a key of the listing's fieldSet.
	Field    string
	Operator Operator
	// Values contains strings or int64s. A time or a duration is in microseconds, and a boolean is 0 or 1.
	Values []any
}

// Conditions is a conjunction.
type Conditions []Condition

// Split returns the conditions on any of fields, and the others.
func (conditions Conditions) Split(fields ...string) (selected, others Conditions) {
	for _, condition := range conditions {
		if slices.Contains(fields, condition.Field) {
			selected = append(selected, condition)
		} else {
			others = append(others, condition)
		}
	}
	return selected, others
}

// fieldSet maps the fields of a listing to SQL expressions. For a field in another table, the SQL is a condition that
// has the expression in braces, where the comparison goes.
type fieldSet map[string]string

// addConditions panics for a field that fields lacks, which no input can name.
func (c *whereBuilder) addConditions(conditions Conditions, fields fieldSet) {
	for _, condition := range conditions {
		template, isKnown := fields[condition.Field]
		if !isKnown {
			panic("the listing has no field " + condition.Field)
		}
		if !strings.Contains(template, "{") {
			template = "{" + template + "}"
		}
		prefix, remainder, _ := strings.Cut(template, "{")
		expression, suffix, _ := strings.Cut(remainder, "}")
		comparison, args := condition.buildComparison(expression)
		c.addIf(true, prefix+"("+comparison+")"+suffix, args...)
	}
}

func (condition Condition) buildComparison(expression string) (string, []any) {
	if len(condition.Values) == 0 {
		return falseCondition, nil
	}
	if condition.Operator == Equal || condition.Operator == NotEqual {
		placeholders := formatPlaceholders(len(condition.Values))
		return fmt.Sprintf("%s %s %s", expression, condition.Operator, placeholders), condition.Values
	}
	var alternatives whereBuilder
	for _, value := range condition.Values {
		switch text, _ := value.(string); condition.Operator {
		case Like:
			alternatives.addLike(cmp.Or(text, "%"), expression)
		case Contains:
			alternatives.addContains(text, expression)
		case HasPrefix:
			alternatives.addIf(true, formatPrefixCondition(expression, text), text)
		default:
			alternatives.addIf(true, fmt.Sprintf("%s %s ?", expression, condition.Operator), value)
		}
	}
	return strings.Join(alternatives.terms, " OR "), alternatives.args
}

// FieldValues contains the fields of an item in memory, in the types of Condition.Values.
type FieldValues map[string]any

// NewMatcher returns a function that evaluates the conditions in memory.
func (conditions Conditions) NewMatcher() func(FieldValues) bool {
	predicates := make([]func(any) bool, len(conditions))
	for i, condition := range conditions {
		predicates[i] = condition.newPredicate()
	}
	return func(fields FieldValues) bool {
		for i, condition := range conditions {
			if value := fields[condition.Field]; value == nil || !predicates[i](value) {
				return false
			}
		}
		return true
	}
}

func (condition Condition) newPredicate() func(any) bool {
	if len(condition.Values) == 0 {
		return func(any) bool { return false }
	}
	switch condition.Operator {
	case Equal, NotEqual:
		return func(value any) bool {
			return slices.Contains(condition.Values, value) == (condition.Operator == Equal)
		}
	case Like, Contains, HasPrefix:
		pattern := condition.compilePattern()
		return func(value any) bool { return pattern.MatchString(value.(string)) }
	default:
		return func(value any) bool {
			return slices.ContainsFunc(condition.Values, func(bound any) bool {
				order := cmp.Compare(value.(int64), bound.(int64))
				return map[Operator]bool{AtLeast: order >= 0, Above: order > 0, AtMost: order <= 0, Below: order < 0}[condition.Operator]
			})
		}
	}
}

func (condition Condition) compilePattern() *regexp.Regexp {
	alternatives := make([]string, len(condition.Values))
	for i, value := range condition.Values {
		alternatives[i] = regexp.QuoteMeta(strings.ToValidUTF8(value.(string), "\uFFFD"))
	}
	pattern := strings.Join(alternatives, "|")
	switch condition.Operator {
	case HasPrefix:
		return regexp.MustCompile("^(?:" + pattern + ")")
	case Like:
		pattern = strings.NewReplacer("%", ".*", "_", ".").Replace(pattern)
	}
	return regexp.MustCompile("(?is)" + pattern)
}
