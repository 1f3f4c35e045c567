package conn

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dagc/stdlib/value"
)

func toJSONValue(t *testing.T, c Connection) value.Value {
	data, err := json.Marshal(c)
	if err != nil {
		t.Fatal(err)
	}
	v, _ := value.FromJSON(data)
	return v
}

// Each line of airflow.jsonl contains an input and the connection that Airflow 3.1.8 parsed from it, or null
// if Airflow rejected it.
func TestParse_MatchesAirflow(t *testing.T) {
	data, err := os.ReadFile("testdata/airflow.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		fixture, _ := value.FromJSON([]byte(line))
		testCase := fixture.(map[string]value.Value)
		text := testCase["text"].(string)
		expected := testCase["read"]
		c, err := Parse(text)
		if expected == nil {
			if err == nil || strings.Contains(err.Error(), "pa/ss") || strings.Contains(err.Error(), "unclosed") {
				t.Errorf("%s: the error is %v", text, err)
			}
			continue
		}
		if diff := cmp.Diff(expected, toJSONValue(t, c)); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", text, err, diff)
		}
		reparsed, err := Parse(c.URI())
		reparsed.Description = c.Description
		if diff := cmp.Diff(expected, toJSONValue(t, reparsed)); err != nil || diff != "" {
			t.Errorf("%s by way of %s: %v\n%s", text, c.URI(), err, diff)
		}
	}
}

func TestSensitive_ListsAndRedactsSecrets(t *testing.T) {
	c, err := Parse(`{"conn_type": "http", "login": "me", "password": "p w/",
		"extra": {"X-Api-Key": "key-1", "client": {"client_secret": "key-2", "id": "public"}, "max_tokens": 9, "region": "eu-west"}}`)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"bWU6cCB3Lw==", "key-1", "key-2", "p w/", "p%20w%2F", "p+w%2F"}, c.Sensitive()); diff != "" {
		t.Error(diff)
	}
	expected := map[string]value.Value{
		"conn_type": "http", "login": "me", "password": Placeholder,
		"extra": map[string]value.Value{"X-Api-Key": Placeholder, "client": Placeholder, "max_tokens": 9, "region": "eu-west"},
	}
	if diff := cmp.Diff(value.Value(expected), toJSONValue(t, c.Redacted())); diff != "" {
		t.Error(diff)
	}
	secrets := slices.Concat(SensitiveVariable("GitHub_Token", "whole"), SensitiveVariable("region", "eu-west"), SensitiveVariable("config", `{"password": "inner"}`))
	if diff := cmp.Diff([]string{"whole", "inner"}, secrets); diff != "" {
		t.Error(diff)
	}
}
