package funcs

import (
	"errors"
	"path"
	"strings"
	"unicode/utf8"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

func stringFuncs() []*Func {
	s := ir.StringType
	text := newStringParam("text")
	splitSignature := newSignature(ir.ListOf(s), text, newStringParam("separator"), newOptionalParam("limit", ir.IntType))
	return []*Func{
		newFunc("upper", "The text in upper case.", adaptUnary(strings.ToUpper), newSignature(s, text)),
		newFunc("lower", "The text in lower case.", adaptUnary(strings.ToLower), newSignature(s, text)),
		newFunc("trim", "The text without white space, or the given characters, at either end.", trimText,
			newSignature(s, text, newOptionalParam("characters", s))),
		newFunc("trimPrefix", "The text without the prefix, if it has it.", adaptBinary(strings.TrimPrefix), newSignature(s, text, newStringParam("prefix"))),
		newFunc("trimSuffix", "The text without the suffix, if it has it.", adaptBinary(strings.TrimSuffix), newSignature(s, text, newStringParam("suffix"))),
		newFunc("hasPrefix", "Whether the text starts with the prefix.", adaptBinary(strings.HasPrefix),
			newSignature(ir.BoolType, text, newStringParam("prefix"))),
		newFunc("hasSuffix", "Whether the text ends with the suffix.", adaptBinary(strings.HasSuffix),
			newSignature(ir.BoolType, text, newStringParam("suffix"))),
		newFunc("indexOf", "How many characters come before the part's first appearance, or -1.", adaptIndexFunc(strings.Index),
			newSignature(ir.IntType, text, newStringParam("part"))),
		newFunc("lastIndexOf", "How many characters come before the part's last appearance, or -1.", adaptIndexFunc(strings.LastIndex),
			newSignature(ir.IntType, text, newStringParam("part"))),
		newFunc("split", "The substrings between the separators, at most `limit` of them.", adaptSplitFunc(strings.SplitN), splitSignature),
		newFunc("splitAfter", "Like `split`, but each substring keeps its separator.", adaptSplitFunc(strings.SplitAfterN), splitSignature),
		newFunc("join", "The elements as text, with the separator between them.", joinList,
			newSignature(s, newListParam(T), newOptionalParam("separator", s))),
		newFunc("replace", "The text with every `old`, or the first `limit` of them, changed to `new`.", replaceText,
			newSignature(s, text, newStringParam("old"), newStringParam("new"), newOptionalParam("limit", ir.IntType))),
		newFunc("repeat", "The text n times over.", repeatText, newSignature(s, text, newIntParam("n"))),
		newFunc("pad_left", "A value as text, filled on the left to a width: `pad_left(7, 3, \"0\")` is \"007\". "+
			"The fill is a space by default.", padLeft, newSignature(s, newParam("value", T), newIntParam("width"), newOptionalParam("fill", s))),
		newFunc("basename", "The last part of a slash-separated path or URL.", adaptUnary(path.Base), newSignature(s, newStringParam("path"))),
		newFunc("dirname", "A slash-separated path or URL without its last part.", adaptUnary(dirname), newSignature(s, newStringParam("path"))),
	}
}

func trimText(budget *Budget, args list) (value.Value, error) {
	text := args[0].(string)
	if len(args) == 1 {
		return strings.TrimSpace(text), nil
	}
	characters := args[1].(string)
	if err := budget.ChargeEach(len(text), len(characters)/bytesPerStep, 0); err != nil {
		return nil, err
	}
	return strings.Trim(text, characters), nil
}

func adaptIndexFunc(index func(text, part string) int) func(*Budget, list) (value.Value, error) {
	return adaptBinary(func(text, part string) int {
		if offset := index(text, part); offset >= 0 {
			return utf8.RuneCountInString(text[:offset])
		}
		return -1
	})
}

// countOccurrences counts part in text, up to limit unless that is negative.
func countOccurrences(text, part string, limit int) int {
	if limit < 0 {
		return strings.Count(text, part)
	}
	return min(strings.Count(text, part), limit)
}

func adaptSplitFunc(splitText func(text, separator string, limit int) []string) func(*Budget, list) (value.Value, error) {
	return func(budget *Budget, args list) (value.Value, error) {
		text := args[0].(string)
		separator := args[1].(string)
		limit := getArgOrDefault(args, 2, -1)
		result, err := budget.newList(countOccurrences(text, separator, limit) + 1)
		if err != nil {
			return nil, err
		}
		for _, segment := range splitText(text, separator, min(limit, cap(result))) {
			result = append(result, segment)
		}
		return result, nil
	}
}

func joinList(budget *Budget, args list) (value.Value, error) {
	return budget.join(args[0].(list), getArgOrDefault(args, 1, ""))
}

func (budget *Budget) join(values list, separator string) (string, error) {
	if err := budget.ChargeEach(len(values), 1, len(separator)); err != nil {
		return "", err
	}
	var result strings.Builder
	for i, v := range values {
		text, err := budget.Text(v)
		if err != nil {
			return "", err
		}
		if i > 0 {
			result.WriteString(separator)
		}
		result.WriteString(text)
	}
	return result.String(), nil
}

func replaceText(budget *Budget, args list) (value.Value, error) {
	text := args[0].(string)
	old := args[1].(string)
	replacement := args[2].(string)
	limit := getArgOrDefault(args, 3, -1)
	if err := budget.ChargeEach(countOccurrences(text, old, limit), 1, len(replacement)); err != nil {
		return nil, err
	}
	return strings.Replace(text, old, replacement, limit), nil
}

func repeatText(budget *Budget, args list) (value.Value, error) {
	text := args[0].(string)
	n := args[1].(int)
	if n < 0 {
		return nil, errors.New("the count is negative")
	}
	if err := budget.ChargeEach(n, 0, len(text)); err != nil {
		return nil, err
	}
	return strings.Repeat(text, n), nil
}

func padLeft(budget *Budget, args list) (value.Value, error) {
	fill := getArgOrDefault(args, 2, " ")
	if utf8.RuneCountInString(fill) != 1 {
		return nil, errors.New("the fill must be one character")
	}
	text, err := budget.Text(args[0])
	if err != nil {
		return nil, err
	}
	length := utf8.RuneCountInString(text)
	padding, err := repeatText(budget, list{fill, max(args[1].(int), length) - length})
	if err != nil {
		return nil, err
	}
	return padding.(string) + text, nil
}

// dirname differs from path.Dir in that it keeps the two slashes of "s3://".
func dirname(name string) string {
	dir, _ := path.Split(strings.TrimRight(name, "/"))
	dir = strings.TrimRight(dir, "/")
	if dir != "" {
		return dir
	}
	if path.IsAbs(name) {
		return "/"
	}
	return "."
}
