package action

import (
	"strings"
	"unicode"

	"dagc/stdlib/value"
)

// ToArguments converts v to the Words form: the text of each element of a list, at any depth, or the text of
// v if it is not a list.
func ToArguments(v value.Value) ([]string, error) {
	list, isList := v.([]value.Value)
	if !isList {
		text, err := value.Text(v)
		return []string{text}, err
	}
	arguments := make([]string, 0, len(list))
	for _, elem := range list {
		nested, err := ToArguments(elem)
		if err != nil {
			return nil, err
		}
		arguments = append(arguments, nested...)
	}
	return arguments, nil
}

// QuoteArgument formats argument for display in a shell command line, quoting it only if necessary.
func QuoteArgument(argument string) string {
	if argument == "" || strings.ContainsFunc(argument, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./:,=+@%", r)
	}) {
		return "'" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
	}
	return argument
}
