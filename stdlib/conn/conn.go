// Package conn defines connections: the address and credentials of an external system.
//
// A connection is parsed from, and serialized to, Airflow's URI and JSON formats. Errors from this package
// never quote the input, because it contains credentials.
package conn

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"dagc/stdlib/value"
)

// Connection mirrors Airflow's connection model, including its JSON format.
type Connection struct {
	Type        string `json:"conn_type,omitempty"`
	Description string `json:"description,omitempty"`
	// Host may start with a protocol, as in https://example.com.
	Host string `json:"host,omitempty"`
	// Port is zero when unset.
	Port     int    `json:"port,omitempty"`
	Schema   string `json:"schema,omitempty"`
	Login    string `json:"login,omitempty"`
	Password string `json:"password,omitempty"`
	Extra    Extra  `json:"extra,omitempty"`
}

// Extra holds the settings specific to a connection type.
type Extra map[string]json.RawMessage

// Parse decodes text as JSON if it starts with a brace, and otherwise as a URI.
func Parse(text string) (Connection, error) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "{") {
		return parseURI(text)
	}
	if !json.Valid([]byte(text)) {
		return Connection{}, errors.New("it starts with { but is not valid JSON")
	}
	var c Connection
	err := json.Unmarshal([]byte(text), &c)
	return c, err
}

// UnmarshalJSON accepts the same input as Airflow: port as a number or a string, extra as an object or a
// JSON-encoded string, and `uri` instead of the separate fields.
func (c *Connection) UnmarshalJSON(data []byte) error {
	type connectionFields Connection
	var document struct {
		connectionFields
		Port json.RawMessage `json:"port"`
		URI  string          `json:"uri"`
		ID   string          `json:"conn_id"`
		// DecodedExtra is an alias of extra that import files use.
		DecodedExtra Extra `json:"extra_dejson"`
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&document)
	if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("its %s must be a string", strings.TrimPrefix(typeErr.Field, "plain."))
	} else if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	*c = Connection(document.connectionFields)
	if c.Port, err = parsePort(decodeText(document.Port)); err != nil {
		return err
	}
	c.Type = NormalizeType(c.Type)
	if document.DecodedExtra != nil {
		c.Extra = document.DecodedExtra
	}
	if document.URI == "" {
		return nil
	}
	if c.Type+c.Host+c.Schema+c.Login+c.Password != "" || c.Port != 0 || len(c.Extra) > 0 {
		return errors.New("it has both a uri and separate fields; give one or the other")
	}
	*c, err = parseURI(document.URI)
	c.Description = document.Description
	return err
}

// UnmarshalJSON accepts an object or a string that contains a JSON object.
func (e *Extra) UnmarshalJSON(data []byte) (err error) {
	*e, err = ParseExtra(decodeText(data))
	return err
}

// ParseExtra decodes a JSON object. It returns nil if text or the object is empty.
func ParseExtra(text string) (Extra, error) {
	var extra map[string]json.RawMessage
	if text != "" && json.Unmarshal([]byte(text), &extra) != nil {
		return nil, errors.New("its extra is not a JSON object")
	}
	if len(extra) == 0 {
		return nil, nil
	}
	return extra, nil
}

// Text returns the setting called name: a string unquoted, "" if it is null or missing, and any other value
// as JSON.
func (e Extra) Text(name string) string { return decodeText(e[name]) }

// Bool parses the setting called name as a JSON or Python boolean. Any other value is false.
func (e Extra) Bool(name string) bool {
	enabled, _ := strconv.ParseBool(e.Text(name))
	return enabled
}

func decodeText(data json.RawMessage) string {
	var s string
	if json.Unmarshal(data, &s) != nil {
		return string(data)
	}
	return s
}

// NormalizeType returns the canonical name under which Airflow stores a connection type.
func NormalizeType(name string) string {
	if name == "postgresql" {
		return "postgres"
	}
	return strings.ReplaceAll(name, "-", "_")
}

func parsePort(text string) (int, error) {
	if text == "" {
		return 0, nil
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0, errors.New("its port is not a number from 0 to 65535")
	}
	return int(port), nil
}

// Record returns the value of `conns.x`, whose type is eval.ConnType.
func (c Connection) Record() map[string]value.Value {
	var port value.Value
	if c.Port != 0 {
		port = c.Port
	}
	return map[string]value.Value{
		"uri": c.URI(), "host": c.Host, "port": port, "schema": c.Schema,
		"login": c.Login, "password": c.Password, "extra": c.Extra.decodeValues(),
	}
}

func (e Extra) decodeValues() map[string]value.Value {
	values := make(map[string]value.Value, len(e))
	for name, data := range e {
		values[name], _ = value.FromJSON(data) // A value that cannot be represented becomes nil.
	}
	return values
}

// NewMissingError returns the error for an undefined connection.
func NewMissingError(name string) error {
	return fmt.Errorf("there is no connection %q; add it with `dagc connections add %s --conn-uri URI`, or set %s",
		name, name, EnvName(name))
}

// EnvName returns the environment variable that defines a connection.
func EnvName(name string) string { return "AIRFLOW_CONN_" + strings.ToUpper(name) }
