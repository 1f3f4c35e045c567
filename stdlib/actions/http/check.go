package http

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/location"
	"dagc/stdlib/funcs"
	"dagc/stdlib/value"
)

func checkKeys(use action.CallSite) []action.Problem {
	problems := slices.Concat(use.CheckConn("conn"), checkURL(use), location.CheckStoreConn(use, "save_to"), checkPaging(use))
	if use.Keys["json"] != nil && use.Keys["body"] != nil {
		problems = append(problems, action.Problem{
			Code: "http-body", Operand: use.Keys["body"], Message: "a request has one body, but both `json` and `body` are set",
		})
	}
	if use.Keys["save_to"] != nil && use.Output != nil && use.Output.Kind != ir.KindString {
		problems = append(problems, action.Problem{
			Code: "http-output", Operand: use.Keys["save_to"], Message: "with `save_to` the output is the file's path", Help: "declare it as `-> string`",
		})
	}
	return problems
}

func checkPaging(use action.CallSite) []action.Problem {
	newProblem := func(key, message string) []action.Problem {
		return []action.Problem{{Code: "http-output", Operand: use.Keys[key], Message: message}}
	}
	switch destination := use.Keys["save_to"]; {
	case use.Keys["items"] == nil && use.Keys["next_page"] != nil:
		return newProblem("next_page", "`next_page` needs `items`, which selects the list in each page, as in `items = reply.body.data`")
	case use.Keys["items"] == nil && use.Keys["max_pages"] != nil:
		return newProblem("max_pages", "`max_pages` needs `items`, without which only one page is requested")
	case use.Keys["items"] == nil:
	case destination == nil && use.Output != nil && use.Output.Kind != ir.KindList && use.Output.Kind != ir.KindAny:
		return newProblem("items", "with `items` the output is a list, but it is declared as "+use.Output.String())
	case destination != nil && len(destination.Text) > 0:
		// The extension is known if the literal text after the last interpolation has more than a `.gz`.
		suffix := destination.Text[len(destination.Text)-1]
		if err := validateItemsPath(suffix); err != nil && path.Ext(strings.TrimSuffix(suffix, ".gz")) != "" {
			return newProblem("save_to", err.Error())
		}
	}
	return nil
}

func checkURL(use action.CallSite) []action.Problem {
	url := use.Keys["http"]
	template := value.Template{Text: url.Text}
	for i, interpolation := range url.Interpolations {
		var placeholder value.Value = "0"
		switch {
		case interpolation.IsConstant:
			placeholder = interpolation.Value
		case i == 0 && url.Text[0] == "":
			placeholder = "https://example.com/base"
		case interpolation.Type.Kind == funcs.KindCode:
			placeholder = value.Raw("/0")
		}
		template.Interpolations = append(template.Interpolations, placeholder)
	}
	text, err := renderURL(template)
	if interpolation, ok := errors.AsType[interpolationError](err); ok {
		return []action.Problem{{Code: "http-url", Operand: url.Interpolations[interpolation.index], Message: "this interpolation cannot be in the URL: " + interpolation.error.Error()}}
	}
	if use.Keys["conn"] != nil && !strings.Contains(text, "://") {
		return nil
	}
	if _, err := parseURL(text); err != nil {
		return []action.Problem{{Code: "http-url", Operand: url, Message: err.Error()}}
	}
	return nil
}

// checkHeader rejects a header that net/http would not send. A sensor would otherwise treat that error as an
// unavailable server and keep polling.
func checkHeader(name, text string) error {
	switch {
	case name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }):
		return fmt.Errorf("%q cannot be the name of a header", name)
	case strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }):
		return fmt.Errorf("the header %q contains a line break or another control character", name)
	}
	return nil
}
