package conn

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"dagc/stdlib/value"
)

// Placeholder replaces a redacted value.
const Placeholder = "***"

// Sensitive returns the strings to mask wherever c is used: its password, its sensitive extras and the passwords in
// its URLs, each also as encoded in a URI or an Authorization header.
func (c Connection) Sensitive() []string {
	secrets := append(findURLSecrets(toURL(c.Host)), c.Password)
	secrets = appendSecrets(secrets, "", c.Extra.decodeForMasking(), false)
	for _, secret := range secrets {
		quoted, _ := json.Marshal(secret)
		secrets = append(secrets, Escape(secret), url.QueryEscape(secret), url.QueryEscape(string(quoted[1:len(quoted)-1])))
	}
	if c.Password != "" {
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(c.Login+":"+c.Password)))
	}
	slices.Sort(secrets)
	return slices.DeleteFunc(slices.Compact(secrets), func(s string) bool { return s == "" })
}

// SensitiveVariable returns the strings to mask in a variable: all of content if name is sensitive, and otherwise
// its sensitive JSON fields and URL passwords.
func SensitiveVariable(name, content string) []string {
	if IsSensitive(name) && isMaskable(name, content) {
		return []string{content}
	}
	return appendSecrets(nil, name, content, false)
}

// FindEmbeddedSecrets returns the parts of secret that a program may print separately: the fields of a JSON
// document, and URL passwords.
func FindEmbeddedSecrets(secret string) []string {
	if document := decodeDocument(secret); document != nil {
		return appendSecrets(nil, "", document, true)
	}
	return findURLSecrets(secret)
}

// decodeDocument returns the JSON object or array in text, or nil if text is anything else.
func decodeDocument(text string) value.Value {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return nil
	}
	return decodeWithExactNumbers(text)
}

// decodeForMasking is decodeValues, except that a setting with a number out of range keeps its secrets.
func (e Extra) decodeForMasking() map[string]value.Value {
	values := e.decodeValues()
	for name, setting := range values {
		if setting == nil {
			values[name] = decodeWithExactNumbers(string(e[name]))
		}
	}
	return values
}

// decodeWithExactNumbers returns the JSON value in text with each number as a json.Number, or nil if it is invalid.
func decodeWithExactNumbers(text string) value.Value {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var document value.Value
	if decoder.Decode(&document) != nil {
		return nil
	}
	return document
}

// appendSecrets appends the secrets in v, the value of the field called name: the scalars under a sensitive name at
// any depth, and URL passwords. isSensitive says that an enclosing field is sensitive.
func appendSecrets(secrets []string, name string, v value.Value, isSensitive bool) []string {
	isSensitive = isSensitive || IsSensitive(name)
	switch v := v.(type) {
	case map[string]value.Value:
		for fieldName, field := range v {
			secrets = appendSecrets(secrets, fieldName, field, isSensitive)
		}
	case []value.Value:
		for _, elem := range v {
			secrets = appendSecrets(secrets, name, elem, isSensitive)
		}
	case string:
		if isSensitive && isMaskable(name, v) {
			secrets = append(secrets, v)
		}
		if document := decodeDocument(v); document != nil {
			return appendSecrets(secrets, name, document, isSensitive)
		}
		secrets = append(secrets, findURLSecrets(v)...)
	case int, float64, json.Number:
		if digits, _ := json.Marshal(v); isSensitive && isMaskable(name, string(digits)) {
			secrets = append(secrets, string(digits))
		}
	}
	return secrets
}

// Redacted returns c with Hidden instead of its password, the secrets in its host, and each extra that contains a
// secret.
func (c Connection) Redacted() Connection {
	if c.Password != "" {
		c.Password = Placeholder
	}
	c.Host, _ = redactHost(c.Host)
	c.Extra = maps.Clone(c.Extra)
	for name, setting := range c.Extra.decodeForMasking() {
		if len(appendSecrets(nil, name, setting, false)) > 0 {
			c.Extra[name] = json.RawMessage(`"` + Placeholder + `"`)
		}
	}
	return c
}

// Unredacted reverses stored.Redacted in the edited connection c: each remaining Hidden takes its stored value.
func (c Connection) Unredacted(stored Connection) Connection {
	if c.Password == Placeholder && stored.Password != "" {
		c.Password = stored.Password
	}
	c.Host = restoreHost(c.Host, stored.Host)
	c.Extra = maps.Clone(c.Extra)
	for name := range c.Extra {
		if secret, ok := stored.Extra[name]; ok && c.Extra.Text(name) == Placeholder {
			c.Extra[name] = secret
		}
	}
	return c
}
