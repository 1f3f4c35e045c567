package s3

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"gopkg.in/ini.v1"
)

// profile is a section of the AWS config file, merged with the section of the same name in the credentials file.
type profile struct {
	name     string
	settings map[string]string
}

// loadProfile loads the profile called name, which must exist. If name is empty it loads the default profile, which
// need not exist.
func loadProfile(name string) (profile, error) {
	loaded := profile{name: cmp.Or(name, "default"), settings: map[string]string{}}
	awsDir := filepath.Join(os.Getenv("HOME"), ".aws")
	isFound := false
	for _, path := range []string{
		cmp.Or(os.Getenv("AWS_CONFIG_FILE"), filepath.Join(awsDir, "config")),
		cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), filepath.Join(awsDir, "credentials")),
	} {
		file, err := ini.LoadSources(ini.LoadOptions{Loose: true, AllowNestedValues: true}, path)
		if os.IsPermission(err) {
			return profile{}, err
		} else if err != nil {
			// The parser's error quotes a line, which may contain a secret.
			return profile{}, fmt.Errorf("%s is not a valid INI file", path)
		}
		for _, sectionName := range []string{loaded.name, "profile " + loaded.name} {
			if section, err := file.GetSection(sectionName); err == nil {
				isFound = true
				maps.Copy(loaded.settings, section.KeysHash())
			}
		}
	}
	if !isFound && name != "" {
		return profile{}, fmt.Errorf("there is no AWS profile %q in the config file or the credentials file", name)
	}
	return loaded, nil
}

// hasCredentials reports whether the profile specifies keys, or a way to obtain them other than a role.
func (p profile) hasCredentials() bool {
	return cmp.Or(p.settings["aws_access_key_id"], p.settings["aws_secret_access_key"], p.settings["credential_process"],
		p.settings["sso_role_name"], p.settings["sso_session"]) != ""
}
