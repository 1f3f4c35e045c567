package location

import (
	"errors"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"dagc/stdlib/action"
	"dagc/stdlib/s3"
	"dagc/stdlib/value"
)

const globMetacharacters = `*?[]{}\`

// Glob is a pattern of local paths or s3:// URLs. A backslash escapes the next character.
type Glob string

// RenderGlob returns the glob in which each interpolation of template matches only itself, unless it is a raw().
func RenderGlob(template value.Template) (Glob, error) {
	glob := []byte(template.Text[0])
	for i, interpolation := range template.Interpolations {
		text, err := value.Text(interpolation)
		if err != nil {
			return "", err
		}
		_, isRaw := interpolation.(value.Raw)
		for _, c := range []byte(text) {
			if !isRaw && strings.IndexByte(globMetacharacters, c) >= 0 {
				glob = append(glob, '\\')
			}
			glob = append(glob, c)
		}
		glob = append(glob, template.Text[i+1]...)
	}
	return Glob(glob), Glob(glob).Validate()
}

// RenderSearchGlob is RenderGlob, except that an interpolation that is the entire template is itself the glob.
func RenderSearchGlob(template value.Template) (Glob, error) {
	if len(template.Interpolations) != 1 || template.Text[0]+template.Text[1] != "" {
		return RenderGlob(template)
	}
	text, err := value.Text(template.Interpolations[0])
	if err != nil {
		return "", err
	}
	return Glob(text), Glob(text).Validate()
}

// CheckGlob reports a problem if the glob in key, which has the URLTemplate form, is invalid in every run.
func CheckGlob(use action.CallSite, key string) []action.Problem {
	if err := Glob(strings.Join(use.Keys[key].Text, "xxx")).Validate(); err != nil {
		return []action.Problem{{Code: "bad-glob", Operand: use.Keys[key], Message: err.Error()}}
	}
	return nil
}

// Validate returns an error if g is malformed, or has a wildcard in its bucket name.
func (g Glob) Validate() error {
	switch {
	case g == "":
		return errors.New("the glob is empty")
	case !doublestar.ValidatePattern(string(g)):
		return errors.New(`the glob has a bracket or a brace that is not closed; write \\[ or \\{ for the character itself`)
	}
	return ValidatePrefix(string(g))
}

// Split returns the unescaped text before the first wildcard of g, and the remaining pattern, which is empty if g
// has no wildcard.
func (g Glob) Split() (prefix, pattern string) {
	var literal []byte
	for i := 0; i < len(g); i++ {
		if g[i] == '\\' && i+1 < len(g) {
			i++
		} else if strings.IndexByte("*?[{", g[i]) >= 0 {
			return string(literal), string(g[i:])
		}
		literal = append(literal, g[i])
	}
	return string(literal), ""
}

// GetBaseDir returns the directories of g that precede its first wildcard. It is empty, or ends with a slash.
func (g Glob) GetBaseDir() string {
	prefix, _ := g.Split()
	return prefix[:strings.LastIndexByte(prefix, '/')+1]
}

// HasWildcard reports whether g can match more than one path.
func (g Glob) HasWildcard() bool {
	_, pattern := g.Split()
	return pattern != ""
}

// ValidateFileGlob returns an error if g can match only directories or a bucket.
func (g Glob) ValidateFileGlob() error {
	if strings.HasSuffix(string(g), "/") || s3.IsURL(string(g)) && strings.Count(string(g), "/") < 3 {
		return errors.New("the glob matches no file; for every file in a directory, write " + strings.TrimSuffix(string(g), "/") + "/**")
	}
	return nil
}

// getRelativePattern returns the part of g that follows its base directory.
func (g Glob) getRelativePattern() string {
	_, pattern := g.Split()
	return string(g[strings.LastIndexByte(string(g[:len(g)-len(pattern)]), '/')+1:])
}

// matchKey reports whether pattern matches key. As for local files, a wildcard matches no hidden name.
func matchKey(pattern, key string) bool {
	for name := range strings.SplitSeq(key, "/") {
		matchesExplicitly := func(segment string) bool {
			return strings.HasPrefix(segment, ".") && doublestar.MatchUnvalidated(segment, name)
		}
		if strings.HasPrefix(name, ".") && !slices.ContainsFunc(strings.Split(pattern, "/"), matchesExplicitly) {
			return false
		}
	}
	return doublestar.MatchUnvalidated(pattern, key)
}
