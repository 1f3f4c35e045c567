package ir

import "encoding/json/jsontext"

// Expr is an expression. Exactly one field is set.
type Expr struct {
	// Value is a constant that JSON represents exactly. A float always has a fraction or an exponent, which
	// distinguishes it from an int.
	Value jsontext.Value `json:"value,omitzero"`
	// Code is expr source in canonical layout, with every compile-time name
	// replaced by its value.
	Code string `json:"code,omitzero"`
	// Parts is a template whose interpolations an action treats as data: a script, a query or a URL. Anywhere
	// else it evaluates to the concatenation of its parts.
	Parts []Part `json:"parts,omitempty"`
}

// Part is a segment of a template: literal text, or an interpolation.
type Part struct {
	Text          string `json:"text,omitzero"`
	Interpolation *Expr  `json:"hole,omitzero"`
}
