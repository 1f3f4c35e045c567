package diag

import (
	"encoding/json"
	"io"
)

type jsonRange struct {
	File      string `json:"file"`
	Line      int    `json:"line"`
	Column    int    `json:"column"`
	EndLine   int    `json:"end_line"`
	EndColumn int    `json:"end_column"`
}

type jsonRelated struct {
	jsonRange
	Message string `json:"message"`
}

type jsonFix struct {
	jsonRange
	Text string `json:"text"`
	Safe bool   `json:"safe"`
}

type jsonDiagnostic struct {
	jsonRange
	Severity Severity      `json:"severity"`
	Code     string        `json:"code"`
	Message  string        `json:"message"`
	Related  []jsonRelated `json:"related,omitempty"`
	Fix      *jsonFix      `json:"fix,omitempty"`
}

func newJSONRange(s Span) jsonRange {
	start, end := s.StartPosition(), s.EndPosition()
	return jsonRange{s.Source.Path, start.Line, start.Column, end.Line, end.Column}
}

// FullMessage returns the message followed by its help, for formats with a single text field.
func (d *Diagnostic) FullMessage() string {
	if d.Help == "" {
		return d.Message
	}
	return d.Message + "; " + d.Help
}

// WriteJSON writes list as one JSON array.
func WriteJSON(w io.Writer, list List) error {
	rows := make([]jsonDiagnostic, len(list))
	for i, d := range list {
		rows[i] = jsonDiagnostic{jsonRange: newJSONRange(d.Span), Severity: d.Severity, Code: d.Code, Message: d.FullMessage()}
		for _, related := range d.Related {
			rows[i].Related = append(rows[i].Related, jsonRelated{newJSONRange(related.Span), related.Label})
		}
		if d.Fix != nil {
			rows[i].Fix = &jsonFix{newJSONRange(d.Fix.Span), d.Fix.Text, d.Fix.Safe}
		}
	}
	return writeJSON(w, rows)
}

func writeJSON(w io.Writer, document any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}
