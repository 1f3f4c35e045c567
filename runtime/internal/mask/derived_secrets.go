package mask

import (
	"slices"
	"strings"

	"dagc/stdlib/value"
)

// minDerivedLength is the minimum length at which text derived from a secret is masked. Masking every "a" or
// "true" would make a log unreadable and protect nothing.
const minDerivedLength = 5

// TrackDerived records that a function computed result from args. If the function transformed or split a secret, m
// also masks the derived strings from now on.
func (m *Masker) TrackDerived(args []value.Value, result value.Value) {
	if m.IsEmpty() {
		return
	}
	derived := slices.DeleteFunc(appendStrings(nil, result), func(text string) bool { return len(text) < minDerivedLength })
	if len(derived) == 0 {
		return
	}
	argumentText := joinText(args)
	resultText := joinText(result)
	if !slices.ContainsFunc(m.findSecrets(argumentText), func(secret string) bool { return !strings.Contains(resultText, secret) }) {
		return
	}
	maskedArguments := m.String(argumentText)
	m.AddDerived(slices.DeleteFunc(derived, func(text string) bool { return strings.Contains(maskedArguments, text) })...)
}

// AddDerived makes m also mask secrets, and return them from ListDerived.
func (m *Masker) AddDerived(secrets ...string) {
	firstAdded := len(m.secrets)
	*m = m.With(secrets...)
	for i := firstAdded; i < len(m.secrets); i++ {
		m.secrets[i].isDerived = true
	}
}

// ListDerived returns the secrets that AddDerived added, skipping those that would bring their total over maxBytes.
func (m Masker) ListDerived(maxBytes int) (derived []string) {
	for _, s := range m.secrets {
		if s.isDerived && s.parent == "" && len(s.text) <= maxBytes {
			derived = append(derived, s.text)
			maxBytes -= len(s.text)
		}
	}
	return derived
}

// FindSecrets returns the secrets that occur in v, in any encoding.
func (m Masker) FindSecrets(v value.Value) []string {
	if m.IsEmpty() {
		return nil
	}
	return m.findSecrets(joinText(v))
}

// joinText concatenates the unescaped text of v, including keys and numbers.
func joinText(v value.Value) string {
	var parts []string
	var collect func(v value.Value)
	collect = func(v value.Value) {
		switch v := v.(type) {
		case []value.Value:
			for _, elem := range v {
				collect(elem)
			}
		case map[string]value.Value:
			for key, elem := range v {
				parts = append(parts, key)
				collect(elem)
			}
		default:
			text, _ := value.Text(v) // Nil has no text.
			parts = append(parts, text)
		}
	}
	collect(v)
	return strings.Join(parts, "\x00")
}

// appendStrings appends the strings in v, excluding map keys, to collected.
func appendStrings(collected []string, v value.Value) []string {
	switch v := v.(type) {
	case string:
		return append(collected, v)
	case []value.Value:
		for _, elem := range v {
			collected = appendStrings(collected, elem)
		}
	case map[string]value.Value:
		for _, elem := range v {
			collected = appendStrings(collected, elem)
		}
	}
	return collected
}
