package conn

import "strings"

var (
	// userinfoPassword captures the password of scheme://login:password@host. The password may contain an unescaped
	// @, or an unescaped / unless the text before the / is a port number.
	userinfoPassword = compileOnce(`://[^\s/:\["]*:([^\s/"]+|[^\s/@"]*[^\s/@"\d][^\s/@"]*/[^\s@"]*)@`)
	// urlParameter captures a name and a value in a query string, or in a JDBC or ODBC connection string.
	urlParameter = compileOnce(`[?&;]([\w.-]+)=([^\s&;"]+)`)
)

// findURLSecrets returns the passwords and sensitive parameters of the URLs in text, as written and percent-decoded.
func findURLSecrets(text string) (secrets []string) {
	for _, match := range findURLSecretRanges(text) {
		secret := text[match[0]:match[1]]
		secrets = append(secrets, secret, decodePercent(secret))
	}
	return secrets
}

// findURLSecretRanges returns the start and end offset of each secret that findURLSecrets returns.
func findURLSecretRanges(text string) (ranges [][]int) {
	for _, match := range userinfoPassword().FindAllStringSubmatchIndex(text, -1) {
		ranges = append(ranges, match[2:4])
	}
	for _, match := range urlParameter().FindAllStringSubmatchIndex(text, -1) {
		name := text[match[2]:match[3]]
		if IsSensitive(name) && isMaskable(name, text[match[4]:match[5]]) {
			ranges = append(ranges, match[4:6])
		}
	}
	return ranges
}

// toURL prefixes host with "://" if it has no scheme, so that login:password@host is recognized.
func toURL(host string) string {
	if strings.Contains(host, "://") {
		return host
	}
	return "://" + host
}

// redactHost replaces the secrets in a connection's host with Hidden. It also returns them, in order of position.
func redactHost(host string) (redacted string, secrets []string) {
	url := toURL(host)
	isSecret := make([]bool, len(url))
	for _, match := range findURLSecretRanges(url) {
		for i := match[0]; i < match[1]; i++ {
			isSecret[i] = true
		}
	}
	var output strings.Builder
	for i := len(url) - len(host); i < len(url); i++ {
		switch {
		case !isSecret[i]:
			output.WriteByte(url[i])
		case isSecret[i-1]:
			secrets[len(secrets)-1] += url[i : i+1]
		default:
			output.WriteString(Placeholder)
			secrets = append(secrets, url[i:i+1])
		}
	}
	return output.String(), secrets
}

// restoreHost replaces each Hidden in editedHost with the corresponding secret of storedHost.
func restoreHost(editedHost, storedHost string) string {
	_, secrets := redactHost(storedHost)
	for _, secret := range secrets {
		editedHost = strings.Replace(editedHost, Placeholder, secret, 1)
	}
	return editedHost
}
