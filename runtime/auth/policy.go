package auth

import (
	"maps"
	"slices"
	"strings"
)

// Policy is the content of a server's access file. It is immutable after ParsePolicy. A nil *Policy has no teams.
type Policy struct {
	Teams map[string]Team `yaml:"teams"`
	// Groups maps the OpenID provider's groups to server-wide roles.
	Groups map[string]Role `yaml:"groups"`
	OIDC   *OIDCConfig     `yaml:"oidc"`
}

// Team is a set of dags and named resources, and the roles that its members have on them.
type Team struct {
	// Directories contains slash-separated paths, relative to the served directory.
	Directories []string `yaml:"directories"`
	// Tags selects among the dags that are in no team's directory.
	Tags []string `yaml:"tags"`
	// AdoptedDags contains the ids of the dags that may move into Directories with their history.
	AdoptedDags []string `yaml:"adopted_dags"`

	// These contain case-insensitive names. A trailing * matches any suffix.
	Connections []string `yaml:"connections"`
	Variables   []string `yaml:"variables"`
	Secrets     []string `yaml:"secrets"`
	Pools       []string `yaml:"pools"`
	Queues      []string `yaml:"queues"`

	// Users has local users' names as keys, and Groups the OpenID provider's groups.
	Users  map[string]Role `yaml:"users"`
	Groups map[string]Role `yaml:"groups"`
}

// OIDCConfig identifies an OpenID provider and this server's registration with it.
type OIDCConfig struct {
	Issuer   string `yaml:"issuer"`
	ClientID string `yaml:"client_id"`
	// ClientSecretFile is empty for a public client.
	ClientSecretFile string `yaml:"client_secret_file"`
	// Scopes are requested in addition to openid.
	Scopes []string `yaml:"scopes"`
	// APIAudience is the audience of the bearer tokens that the API accepts. If it is empty, the API accepts none.
	APIAudience   string `yaml:"api_audience"`
	GroupsClaim   string `yaml:"groups_claim"`
	UsernameClaim string `yaml:"username_claim"`
}

// ResourceKind is a kind of object that a team can own.
type ResourceKind string

// The kinds that a team owns by their name.
const (
	ConnectionResource ResourceKind = "connection"
	VariableResource   ResourceKind = "variable"
	SecretResource     ResourceKind = "secret"
	PoolResource       ResourceKind = "pool"
	QueueResource      ResourceKind = "queue"
)

// The kinds whose owner is in the store. An asset's name is its URI, and a backfill's is its decimal id.
const (
	DagResource      ResourceKind = "dag"
	AssetResource    ResourceKind = "asset"
	BackfillResource ResourceKind = "backfill"
)

// Resource identifies the object of an operation.
type Resource struct {
	Kind ResourceKind
	Name string
}

func (t *Team) getPatternsByKind() map[ResourceKind][]string {
	return map[ResourceKind][]string{
		ConnectionResource: t.Connections, VariableResource: t.Variables, SecretResource: t.Secrets,
		PoolResource: t.Pools, QueueResource: t.Queues,
	}
}

// matchesPattern ignores case, since the environment variable of a name defines every spelling of it.
func matchesPattern(pattern, name string) bool {
	prefix, isPrefix := strings.CutSuffix(strings.ToUpper(pattern), "*")
	name = strings.ToUpper(name)
	return name == prefix || isPrefix && strings.HasPrefix(name, prefix)
}

// findTeams returns the sorted names of the teams for which matches is true.
func (p *Policy) findTeams(matches func(*Team) bool) (names []string) {
	if p == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(p.Teams)) {
		if team := p.Teams[name]; matches(&team) {
			names = append(names, name)
		}
	}
	return names
}

// findOnlyTeam returns the one team for which matches is true, or "" if there are none or several.
func (p *Policy) findOnlyTeam(matches func(*Team) bool) string {
	if names := p.findTeams(matches); len(names) == 1 {
		return names[0]
	}
	return ""
}

// FindNameOwner returns the team that owns the resource of this kind and name, or "".
func (p *Policy) FindNameOwner(kind ResourceKind, name string) string {
	return p.findOnlyTeam(func(team *Team) bool {
		return slices.ContainsFunc(team.getPatternsByKind()[kind], func(pattern string) bool { return matchesPattern(pattern, name) })
	})
}

// FindFileOwner returns the team in whose directory file is, or "". file is relative to the served directory.
func (p *Policy) FindFileOwner(file string) string {
	return p.findOnlyTeam(func(team *Team) bool {
		return slices.ContainsFunc(team.Directories, func(directory string) bool { return strings.HasPrefix(file, directory+"/") })
	})
}

// FindDagOwner returns the team of a dag, or "". The directory has priority, since a dag's author chooses its tags.
// A dag with the tags of several teams has no team.
func (p *Policy) FindDagOwner(file string, tags []string) string {
	if owner := p.FindFileOwner(file); owner != "" {
		return owner
	}
	return p.findOnlyTeam(func(team *Team) bool {
		return slices.ContainsFunc(team.Tags, func(tag string) bool { return slices.Contains(tags, tag) })
	})
}

// HasTeams reports whether p defines a team.
func (p *Policy) HasTeams() bool { return p != nil && len(p.Teams) > 0 }

// HasQueues reports whether a team owns a queue.
func (p *Policy) HasQueues() bool {
	return len(p.findTeams(func(team *Team) bool { return len(team.Queues) > 0 })) > 0
}
