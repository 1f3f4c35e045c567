package conn

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// minSensitiveBytes is the minimum length of a value that is masked because of its name, as in Airflow. Passwords
// are masked at any length.
const minSensitiveBytes = 5

var (
	// sensitiveSubstrings mark a secret anywhere in a name. They are Airflow's, and "cookie".
	sensitiveSubstrings = []string{
		"access_key", "api_key", "apikey", "auth_header", "authorization", "bearer", "connection_string", "cookie", "dsn",
		"keyfile_dict", "passphrase", "passwd", "password", "private_key", "proxies", "proxy", "secret",
		"service_account", "service_key", "token", "webhook_url",
	}
	// sensitiveNames mark a secret only as an entire name, as in Airflow: kube_config_path is not a secret.
	sensitiveNames = []string{
		"app_key", "certificate", "credential", "keytab", "kube_config", "oauth", "routing_key", "thumbprint", "write_key",
	}
	// passwordWords end the name of a password.
	passwordWords = []string{"passphrase", "passwd", "password", "pwd"}
	// quantityWords mark a numeric value as a setting, as in max_tokens or token_ttl.
	quantityWords = []string{
		"budget", "count", "days", "expiry", "length", "lifetime", "limit", "max", "min", "minutes", "port", "seconds",
		"size", "timeout", "tokens", "ttl",
	}

	wordBoundary  = compileOnce(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
	wordSeparator = compileOnce(`[^\pL\pN_]+`)
)

func compileOnce(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// toSnakeCase converts names such as privateKey, APIKey and X-Api-Key to lowercase words separated by underscores.
func toSnakeCase(name string) string {
	name = wordBoundary().ReplaceAllString(strings.TrimSpace(name), "${1}${3}_${2}${4}")
	return strings.ToLower(wordSeparator().ReplaceAllString(name, "_"))
}

// IsSensitive reports whether name marks a variable, a setting or a header as a secret.
func IsSensitive(name string) bool {
	lowercase := strings.ToLower(name)
	snakeCase := toSnakeCase(name)
	isInName := func(substring string) bool {
		return strings.Contains(snakeCase, substring) || strings.Contains(lowercase, substring)
	}
	// Airflow 2 prefixes an extra's name with extra__TYPE__.
	segments := strings.Split(snakeCase, "__")
	return slices.ContainsFunc(sensitiveSubstrings, isInName) ||
		slices.Contains(sensitiveNames, segments[len(segments)-1]) ||
		slices.Contains(strings.Split(snakeCase, "_"), "pwd") ||
		strings.HasSuffix(lowercase, "-key") || strings.HasSuffix(lowercase, "-auth")
}

// IsSensitiveValue reports whether name is sensitive and content is not merely a quantity, such as max_tokens = 4096.
func IsSensitiveValue(name, content string) bool {
	return IsSensitive(name) && !isQuantity(name, content)
}

func isQuantity(name, content string) bool {
	_, err := strconv.ParseFloat(content, 64)
	isQuantityWord := func(word string) bool { return slices.Contains(quantityWords, word) }
	return err == nil && !isPasswordName(name) && slices.ContainsFunc(strings.Split(toSnakeCase(name), "_"), isQuantityWord)
}

func isPasswordName(name string) bool {
	words := strings.Split(toSnakeCase(name), "_")
	return slices.Contains(passwordWords, words[len(words)-1])
}

// isMaskable reports whether content, the value of a sensitive name or of a field nested under one, is masked.
func isMaskable(name, content string) bool {
	if slices.Contains([]string{"", "true", "false"}, strings.ToLower(content)) || isQuantity(name, content) {
		return false
	}
	return len(content) >= minSensitiveBytes || isPasswordName(name)
}
