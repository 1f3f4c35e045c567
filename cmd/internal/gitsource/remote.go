package gitsource

import (
	"encoding/base64"
	"errors"
	"net/url"
	"slices"
	"strings"
)

// remote is a repository's URL, split from its credentials.
type remote struct {
	// fetchURL is passed to git, and displayURL is also without its query.
	fetchURL, displayURL string
	// headerKey is the git setting that sends header to the URL's host. Both are empty without credentials.
	headerKey, header string
	// secrets contains the text to remove from git's messages.
	secrets []string
}

// errMalformedURL omits the URL, in which the credentials cannot be located.
var errMalformedURL = errors.New("the URL is malformed; percent-encode any of / ? # @ % in its user name and password")

func parseRemote(text string) (remote, error) {
	if !strings.Contains(text, "://") { // It is a path, or has the form user@host:path.
		if user, _, hasUser := strings.Cut(text, "@"); hasUser && strings.Contains(user, ":") {
			return remote{}, errors.New("a URL with a password must start with https://")
		}
		return remote{fetchURL: text, displayURL: text}, nil
	}
	address, err := url.Parse(text)
	if err != nil {
		return remote{}, errMalformedURL
	}
	var r remote
	password, hasPassword := address.User.Password()
	if address.Scheme == "http" || address.Scheme == "https" {
		if address.User != nil {
			// Git would pass a URL with credentials on the command line of its helper, which every user can read.
			encoded := base64.StdEncoding.EncodeToString([]byte(address.User.Username() + ":" + password))
			r.headerKey = "http." + address.Scheme + "://" + address.Host + "/.extraHeader"
			r.header = "Authorization: Basic " + encoded
			r.secrets = append(r.secrets, encoded, password)
			if !hasPassword {
				r.secrets = append(r.secrets, address.User.Username())
			}
		}
		address.User = nil
		if strings.Contains(address.String(), "@") {
			return remote{}, errMalformedURL
		}
	} else if hasPassword {
		return remote{}, errors.New("only an http:// or https:// URL can contain a password; for SSH, use a key")
	}
	r.fetchURL = address.String()
	r.secrets = slices.DeleteFunc(append(r.secrets, address.RawQuery), func(secret string) bool { return secret == "" })
	address.RawQuery = ""
	r.displayURL = address.String()
	return r, nil
}

func (r remote) maskSecrets(text string) string {
	for _, secret := range r.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return text
}
