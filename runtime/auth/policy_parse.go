package auth

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// ParsePolicy decodes and validates the YAML text of an access file.
func ParsePolicy(text []byte) (*Policy, error) {
	policy := &Policy{}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(policy); errors.Is(err, io.EOF) {
		return nil, errors.New("the file is empty")
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(new(any)); !errors.Is(err, io.EOF) {
		return nil, errors.New("the file must contain one YAML document")
	}
	if err := cmp.Or(policy.checkGroups(policy.Groups), policy.OIDC.validate()); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(policy.Teams)) {
		if err := policy.normalizeTeam(name); err != nil {
			return nil, fmt.Errorf("the team `%s`: %w", name, err)
		}
	}
	return policy, policy.checkDisjoint()
}

// normalizeTeam validates the team called name, and cleans the paths of its directories.
func (p *Policy) normalizeTeam(name string) error {
	if !regexp.MustCompile(`^[\w-]{1,64}$`).MatchString(name) {
		return errors.New("a team's name has 1 to 64 letters, digits, underscores and hyphens")
	}
	team := p.Teams[name]
	for i, directory := range team.Directories {
		team.Directories[i] = path.Clean(directory)
		if !fs.ValidPath(team.Directories[i]) || team.Directories[i] == "." || strings.ContainsAny(directory, `*\`) {
			return fmt.Errorf("the directory %q must be a relative path inside the served directory, without wildcards", directory)
		}
	}
	validPattern := regexp.MustCompile(`^[ -)+-~]+\*?$`)
	for kind, patterns := range team.getPatternsByKind() {
		for _, pattern := range patterns {
			if !validPattern.MatchString(pattern) {
				return fmt.Errorf("the %s %q must be an ASCII name, or an ASCII prefix followed by *", kind, pattern)
			}
		}
	}
	return cmp.Or(checkGrantedRoles("user", team.Users), p.checkGroups(team.Groups))
}

func (p *Policy) checkGroups(roles map[string]Role) error {
	if len(roles) > 0 && p.OIDC == nil {
		return errors.New("`groups` needs an `oidc` section; list local users under a team's `users`")
	}
	return checkGrantedRoles("group", roles)
}

func checkGrantedRoles(memberKind string, roles map[string]Role) error {
	for member, role := range roles {
		if !role.includes(Viewer) {
			return fmt.Errorf("the %s `%s` has the role %q, which is not viewer, operator or admin", memberKind, member, role)
		}
	}
	return nil
}

// checkDisjoint rejects a directory, tag or name that two teams would own.
func (p *Policy) checkDisjoint() error {
	names := slices.Sorted(maps.Keys(p.Teams))
	for _, name := range names {
		for _, otherName := range names {
			if overlap := findOverlap(p.Teams[name], p.Teams[otherName]); name != otherName && overlap != "" {
				return fmt.Errorf("the teams `%s` and `%s` both own the %s; only one team can", name, otherName, overlap)
			}
		}
	}
	return nil
}

// findOverlap describes an entry of other that team's entries also match, or returns "".
func findOverlap(team, other Team) string {
	for _, directory := range other.Directories {
		if slices.ContainsFunc(team.Directories, func(parent string) bool { return strings.HasPrefix(directory+"/", parent+"/") }) {
			return "directory " + directory
		}
	}
	for _, tag := range other.Tags {
		if slices.Contains(team.Tags, tag) {
			return "tag " + tag
		}
	}
	for kind, otherPatterns := range other.getPatternsByKind() {
		for _, otherPattern := range otherPatterns {
			if slices.ContainsFunc(team.getPatternsByKind()[kind], func(pattern string) bool { return matchesPattern(pattern, otherPattern) }) {
				return string(kind) + " " + otherPattern
			}
		}
	}
	return ""
}

func (c *OIDCConfig) validate() error {
	if c == nil {
		return nil
	}
	issuer, err := url.Parse(c.Issuer)
	if err != nil || issuer.Host == "" {
		return fmt.Errorf("oidc.issuer must be a URL such as https://login.example.com, not %q", c.Issuer)
	}
	address, _ := netip.ParseAddr(issuer.Hostname())
	isLoopback := address.IsLoopback() || issuer.Hostname() == "localhost"
	if issuer.Scheme != "https" && (issuer.Scheme != "http" || !isLoopback) {
		return fmt.Errorf("oidc.issuer must use https unless it is on this machine, and is %s", c.Issuer)
	}
	if c.ClientID == "" {
		return errors.New("oidc.client_id is required")
	}
	return nil
}
