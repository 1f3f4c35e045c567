package vault

import "os"

// FindOverride returns the name of the environment variable that overrides the stored entry name in this process, or "".
func (c Collection[T]) FindOverride(name string) string {
	if _, isSet := os.LookupEnv(c.EnvName(name)); isSet {
		return c.EnvName(name)
	}
	return ""
}
