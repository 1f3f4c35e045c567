package ir

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Decode decodes a program from untrusted JSON. Every dag that it returns is sorted, valid and sealed. A
// dag's hash is optional, but must match if it is present.
func Decode(data []byte) (*Program, error) {
	p, err := parseProgram(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		return nil, err
	}
	sortBy(p.Dags, func(d *Dag) string { return d.ID })
	for i, d := range p.Dags {
		if i > 0 && d.ID == p.Dags[i-1].ID {
			return nil, fmt.Errorf("two dags have the id %q", d.ID)
		}
		d.normalize()
		if err := d.Validate(); err != nil {
			return nil, err
		}
	}
	for name, text := range p.Sources {
		if len(text) > MaxSourceBytes {
			return nil, fmt.Errorf("the source %q is larger than the limit of %d MiB", name, MaxSourceBytes>>20)
		}
	}
	for _, d := range p.Dags {
		declaredHash := d.Hash
		d.Seal()
		if declaredHash != "" && declaredHash != d.Hash {
			return nil, fmt.Errorf("dag %q does not match its hash, so the file was edited after it was written: "+
				"write it again with `dagc serialize`, or delete the dag's \"hash\" to keep the edit", d.ID)
		}
	}
	return p, nil
}

func parseProgram(data []byte) (*Program, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("the file is not UTF-8 text")
	}
	p := new(Program)
	err := json.Unmarshal(data, p)
	if err != nil {
		// Decoding may have stopped before the format or a syntax error, which take precedence over other errors.
		if err := formatSyntaxError(data, json.Unmarshal(data, new(jsontext.Value))); err != nil {
			return nil, err
		}
		_ = json.Unmarshal(data, &struct {
			Format *int `json:"format"`
		}{&p.Format})
	}
	switch {
	case p.Format > Format:
		return nil, fmt.Errorf("the file has IR format %d, and this dagc reads only formats up to %d: "+
			"upgrade dagc, or serialize the source again with this one", p.Format, Format)
	case p.Format < 1:
		return nil, fmt.Errorf("the file is not the output of `dagc serialize`: it has no \"format\": %d", Format)
	}
	if err := checkStructure(data); err != nil {
		return nil, err
	}
	return p, err
}

// formatSyntaxError adds the line in data to err if it is a syntax error, and otherwise returns nil.
func formatSyntaxError(data []byte, err error) error {
	syntaxErr, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return nil
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("line %d: %q is given twice", lineNumberAt(data, syntaxErr.ByteOffset), syntaxErr.JSONPointer.LastToken())
	default:
		return fmt.Errorf("line %d: the file is not valid JSON: %w", lineNumberAt(data, syntaxErr.ByteOffset), syntaxErr.Err)
	}
}

func sortBy[T any](items []T, key func(T) string) {
	slices.SortStableFunc(items, func(a, b T) int { return strings.Compare(key(a), key(b)) })
}

// normalize sorts the lists that must be sorted, and removes whitespace from constants.
func (d *Dag) normalize() {
	slices.Sort(d.Schedule.SkipDates)
	sortBy(d.Params, func(p Param) string { return p.Name })
	sortBy(d.Groups, func(g *Group) string { return g.ID })
	sortBy(d.Tasks, func(t *Task) string { return t.ID })
	for i := range d.Params {
		d.Params[i].Default = compactJSON(d.Params[i].Default)
		d.Params[i].Where.normalize()
	}
	for _, g := range d.Groups {
		g.Map.normalize()
	}
	for _, t := range slices.Concat(d.Tasks, d.Hooks.ListAll(), d.ListWatchers()) {
		t.normalize()
	}
}

func (t *Task) normalize() {
	slices.Sort(t.Upstream)
	slices.Sort(t.Setups)
	t.Needs.normalize()
	t.Map.normalize()
	for name, field := range t.Fields {
		field.normalize()
		t.Fields[name] = field
	}
	for i := range t.Args {
		t.Args[i].Value.normalize()
	}
	for i := range t.Expect {
		t.Expect[i].normalize()
	}
	t.When.normalize()
	if t.Loop != nil {
		t.Loop.Until.normalize()
	}
	t.Retry.When.normalize()
	t.Label.normalize()
	t.OutletPartition.normalize()
	t.Sources.normalize()
	if h := t.Hooks; h != nil {
		for _, hook := range slices.Concat(h.OnFailure, h.OnRetry, h.OnSuccess, h.OnKill) {
			hook.normalize()
		}
	}
}

func (m *Mapping) normalize() {
	if m != nil {
		m.Needs.normalize()
		for i := range m.Each {
			m.Each[i].normalize()
		}
	}
}

func (n *Needs) normalize() {
	for _, names := range [][]string{n.Tasks, n.Vars, n.Secrets, n.Conns} {
		slices.Sort(names)
	}
}

func (e *Expr) normalize() {
	if e != nil {
		e.Value = compactJSON(e.Value)
		for _, part := range e.Parts {
			part.Interpolation.normalize()
		}
	}
}

func compactJSON(value jsontext.Value) jsontext.Value {
	_ = value.Format() // Validate rejects invalid JSON.
	return value
}
