package vault

import "dagc/stdlib/conn"

// Variable is the content of `vars.x`.
type Variable struct {
	Value       string `json:"value"`
	Description string `json:"description,omitempty"`
}

// IsSensitive reports whether the variable called name is, or contains, a secret.
func (v Variable) IsSensitive(name string) bool {
	return len(conn.SensitiveVariable(name, v.Value)) > 0
}

// Redacted returns the variable called name, with conn.Placeholder for a value that must not be shown.
func (v Variable) Redacted(name string) Variable {
	if v.IsSensitive(name) || conn.IsSensitiveValue(name, v.Value) {
		v.Value = conn.Placeholder
	}
	return v
}

// SetFromRedacted sets the value that a user submitted after being shown the Redacted variable. If value is the
// unchanged placeholder, the secret is kept.
func (v *Variable) SetFromRedacted(name, value string) {
	if value != v.Redacted(name).Value {
		v.Value = value
	}
}
