package ir

import "slices"

// HasEmptyDefault reports whether the default is absent, nil or empty, as that of a secret must be.
func (p *Param) HasEmptyDefault() bool {
	return slices.Contains([]string{"", "null", `""`, "[]", "{}"}, string(p.Default))
}
