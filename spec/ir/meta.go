package ir

import "fmt"

// Span is a location in a source file. Lines and columns count from 1, and columns count characters.
type Span struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

func (s Span) String() string { return fmt.Sprintf("%s:%d:%d", s.File, s.Line, s.Column) }

// Meta is the location of a declaration, and the comment above it.
type Meta struct {
	Span Span   `json:"span,omitzero"`
	Doc  string `json:"doc,omitzero"`
}

// DagMeta describes a dag's source.
type DagMeta struct {
	Meta
	// Files lists every key of Program.Sources that the dag was compiled from.
	Files []string `json:"files,omitempty"`
}

// TaskMeta describes a task's source.
type TaskMeta struct {
	Meta
	// Code is the location of the first character of the action's script, query or function body. Its later
	// lines follow on the next lines of that file.
	Code Span `json:"code,omitzero"`
}

// ParamMeta describes a param's source.
type ParamMeta struct {
	Meta
	// Where is the source text of the param's condition.
	Where string `json:"where,omitzero"`
}
