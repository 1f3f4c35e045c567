// Package mask replaces secrets in text with ***.
//
// It matches each secret literally, in the encodings that programs commonly print, and line by line if it has
// several lines. Overlapping secrets are replaced together, and the output of a Writer does not depend on how its
// input is split into writes.
package mask

import (
	"bytes"
	"cmp"
	"slices"

	"dagc/stdlib/conn"
	"dagc/stdlib/value"
)

// Placeholder is the replacement for a secret.
const Placeholder = conn.Placeholder

// Masker masks an immutable set of secrets. The zero Masker masks nothing.
type Masker struct {
	secrets []secret
}

type secret struct {
	text      string
	encodings [][]byte
	// parent is the multi-line secret that text is a line of, or empty.
	parent string
	// isDerived says that Follow added the secret.
	isDerived bool
}

// New returns a masker of secrets.
func New(secrets ...string) Masker { return Masker{}.With(secrets...) }

// With returns a masker that also masks secrets, and the JSON fields and URL passwords inside them.
func (m Masker) With(secrets ...string) Masker {
	texts := slices.Clone(secrets)
	for _, text := range secrets {
		texts = append(texts, conn.FindEmbeddedSecrets(text)...)
	}
	slices.Sort(texts)
	extended := slices.Clip(m.secrets)
	for _, text := range slices.Compact(texts) {
		if text == "" {
			continue
		}
		extended = append(extended, secret{text: text, encodings: listEncodings(text)})
		for _, line := range listLines(text) {
			extended = append(extended, secret{text: line, encodings: [][]byte{[]byte(line)}, parent: text})
		}
	}
	return Masker{extended}
}

// Merge returns a masker of the secrets of both m and other.
func (m Masker) Merge(other Masker) Masker {
	if m.IsEmpty() {
		return other
	}
	return Masker{append(slices.Clip(m.secrets), other.secrets...)}
}

// IsEmpty reports whether m has no secrets.
func (m Masker) IsEmpty() bool { return len(m.secrets) == 0 }

// String returns text with its secrets masked.
func (m Masker) String(text string) string {
	if m.IsEmpty() {
		return text
	}
	masked, _ := m.appendMasked(nil, []byte(text), 0, len(text))
	return string(masked)
}

// MaskValue returns v with the secrets masked in each of its strings and keys. A number that contains a secret becomes
// a string.
func (m Masker) MaskValue(v value.Value) value.Value {
	if m.IsEmpty() {
		return v
	}
	switch v := v.(type) {
	case []value.Value:
		list := make([]value.Value, len(v))
		for i, elem := range v {
			list[i] = m.MaskValue(elem)
		}
		return list
	case map[string]value.Value:
		entries := make(map[string]value.Value, len(v))
		for key, elem := range v {
			entries[m.String(key)] = m.MaskValue(elem)
		}
		return entries
	}
	text, _ := value.Text(v)
	if masked := m.String(text); masked != text {
		return masked
	}
	return v
}

// findSecrets returns the sorted secrets that occur in text, in any encoding. If only a line or a field of a secret
// occurs, it returns that part, so that the caller does not disclose the remainder.
func (m Masker) findSecrets(text string) []string {
	var matches []string
	for _, view := range listViews([]byte(text)) {
		isInView := func(encoding []byte) bool { return bytes.Contains(view.text, encoding) }
		for _, s := range m.secrets {
			if !slices.Contains(matches, s.parent) && slices.ContainsFunc(s.encodings, isInView) {
				matches = append(matches, s.text)
			}
		}
	}
	slices.Sort(matches)
	return slices.Compact(matches)
}

type span struct{ start, end int }

// findSpans returns the byte ranges of text that match a secret, sorted by start.
func (m Masker) findSpans(text []byte) []span {
	var spans []span
	for _, view := range listViews(text) {
		for _, s := range m.secrets {
			for _, encoding := range s.encodings {
				spans = view.appendMatches(spans, encoding)
			}
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return spans
}

// appendMasked appends text[start:end] to output with its secrets masked. text[:start] has been handled already. It
// also returns the offset up to which text is now handled, which exceeds end if a secret spans end.
func (m Masker) appendMasked(output, text []byte, start, end int) ([]byte, int) {
	for _, match := range m.findSpans(text) {
		if match.start >= end {
			break
		}
		if match.start >= start {
			output = append(output, text[start:match.start]...)
			output = append(output, Placeholder...)
		}
		start = max(start, match.end)
	}
	return append(output, text[min(start, end):end]...), max(start, end)
}
