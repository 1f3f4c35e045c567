package conn

import (
	"slices"
	"strings"
	"testing"
)

func TestIsSensitive_RecognizesAirflowNamesAndHeaders(t *testing.T) {
	for expected, names := range map[bool]string{
		true: "slack_webhook_url SENTRY_DSN bearer auth_header service_key privateKey APIKey db.access.key db_pwd PWD " +
			"Cookie Ocp-Apim-Subscription-Key keytab extra__kubernetes__kube_config routingKey",
		false: "region sort_key kube_config_path credential_config_file author OLDPWD",
	} {
		for name := range strings.FieldsSeq(names) {
			if IsSensitive(name) != expected {
				t.Errorf("%s: expected %v", name, expected)
			}
		}
	}
}

func TestSensitiveVariable_FindsSecretsAndIgnoresQuantities(t *testing.T) {
	for _, c := range []struct{ name, content, expected string }{
		{"db_password", "1234", "1234"},
		{"api_token", "123456", "123456"},
		{"use_password", "false", ""},
		{"max_tokens", "100000", ""},
		{"llm", `{"max_tokens": 100000, "maxOutputTokens": "32768", "token_ttl": 86400}`, ""},
		{"accounts", `[{"pwd": "abc"}]`, "abc"},
		{"warehouse", "postgres://u:p%40ss@h/db", "p%40ss p@ss"},
		{"cache", "redis://:a@b@h:6379/0", "a@b"},
		{"queue", `{"url": "amqp://u:ab/cd@h"}`, "ab/cd"},
		{"jdbc", "jdbc:sqlserver://h;user=u;password=abc;encrypt=true", "abc"},
		{"page", "https://example.com:8443/@user?next=a@b", ""},
	} {
		if actual := strings.Join(slices.Compact(SensitiveVariable(c.name, c.content)), " "); actual != c.expected {
			t.Errorf("%s = %s: actual %q, expected %q", c.name, c.content, actual, c.expected)
		}
	}
}

func TestRedacted_HidesAndRestoresPasswordInHost(t *testing.T) {
	for _, scheme := range []string{"https://", ""} {
		stored := Connection{Host: scheme + "me:hunter2@old.example.com"}
		edited := stored.Redacted()
		if edited.Host != scheme+"me:***@old.example.com" || !slices.Contains(stored.Sensitive(), "hunter2") {
			t.Errorf("host %q, secrets %q", edited.Host, stored.Sensitive())
		}
		edited.Host = strings.Replace(edited.Host, "old", "new", 1)
		if actual := edited.Unredacted(stored).Host; actual != scheme+"me:hunter2@new.example.com" {
			t.Errorf("actual %q", actual)
		}
	}
}
