// Package explain is the catalogue of diagnostic codes: what each means, with
// an example of the error and its corrected version.
//
// The catalogue is the text archives in codes/, one for each topic. An archive's
// first line is its title. A file named `error CODE` or `warning CODE` starts an
// entry, and the files `wrong` and `fixed` that follow are its examples.
package explain

import (
	"embed"
	"slices"
	"strings"
	"sync"

	"golang.org/x/tools/txtar"

	"dagc/lang/diag"
)

//go:embed codes
var archives embed.FS

// Entry describes one code.
type Entry struct {
	Code     string        `json:"code"`
	Severity diag.Severity `json:"severity"`
	Topic    string        `json:"topic"`
	// Summary is one sentence, and Detail the rest of the explanation.
	Summary string `json:"summary"`
	Detail  string `json:"detail"`
	// Wrong and Fixed are whole files, or the statements of one dag. They are
	// empty for an error that no short text can show.
	Wrong string `json:"wrong,omitempty"`
	Fixed string `json:"fixed,omitempty"`
}

// All returns the entries, topic by topic. The list must not be changed.
func All() []Entry { return entries() }

var entries = sync.OnceValue(func() (list []Entry) {
	names, _ := archives.ReadDir("codes") // It is in the binary.
	for _, name := range names {
		data, _ := archives.ReadFile("codes/" + name.Name())
		archive := txtar.Parse(data)
		for _, file := range archive.Files {
			switch text := string(file.Data); file.Name {
			case "wrong":
				list[len(list)-1].Wrong = text
			case "fixed":
				list[len(list)-1].Fixed = text
			default:
				severity, code, _ := strings.Cut(file.Name, " ")
				summary, detail, _ := strings.Cut(text, "\n")
				list = append(list, Entry{
					Code: code, Severity: diag.Severity(severity), Topic: strings.TrimSpace(string(archive.Comment)),
					Summary: summary, Detail: strings.TrimSpace(detail),
				})
			}
		}
	}
	return list
})

// Lookup returns the entry of a code.
func Lookup(code string) (Entry, bool) {
	if i := slices.IndexFunc(All(), func(e Entry) bool { return e.Code == code }); i >= 0 {
		return All()[i], true
	}
	return Entry{}, false
}

// Codes returns every code.
func Codes() []string {
	codes := make([]string, len(All()))
	for i, e := range All() {
		codes[i] = e.Code
	}
	return codes
}

// Text returns the explanation and the examples, for a terminal.
func (e Entry) Text() string {
	indent := func(code string) string {
		return "    " + strings.ReplaceAll(strings.TrimSpace(code), "\n", "\n    ") + "\n"
	}
	text := strings.TrimSpace(e.Summary+"\n"+e.Detail) + "\n"
	if e.Wrong != "" {
		text += "\nWrong:\n\n" + indent(e.Wrong) + "\nFixed:\n\n" + indent(e.Fixed)
	}
	return text
}
