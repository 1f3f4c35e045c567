package external

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"dagc/stdlib/conn"
)

// TokenVariable is the standard environment variable of a Vault token.
const TokenVariable = "VAULT_TOKEN"

// HashiCorpVault reads entries from a key-value engine of version 1 or 2, in the layout of Airflow's VaultBackend.
type HashiCorpVault struct {
	session *session
	mount   string
	// basePaths contains the path under mount for each kind of entry. An empty one disables that kind.
	basePaths map[string]string
	// engineVersion is zero until it has been detected.
	engineVersion atomic.Int32
}

// NewHashiCorpVault returns a client of the server at rawURL, whose query contains the options. token is used unless
// these specify another credential. It does no I/O.
func NewHashiCorpVault(rawURL, token string) (*HashiCorpVault, error) {
	address, err := url.Parse(rawURL)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" || address.User != nil {
		return nil, errors.New("expected a URL such as https://vault.example.com:8200?mount_point=airflow")
	}
	query, err := url.ParseQuery(address.RawQuery)
	if err != nil {
		return nil, err
	}
	address.RawQuery = ""
	takeOption := func(name, defaultValue string) string {
		if !query.Has(name) {
			return defaultValue
		}
		defer query.Del(name)
		return query.Get(name)
	}
	v := &HashiCorpVault{
		mount: strings.Trim(takeOption("mount_point", "secret"), "/"),
		basePaths: map[string]string{
			"connection": takeOption("connections_path", "connections"),
			"variable":   takeOption("variables_path", "variables"),
			"secret":     takeOption("secrets_path", "secrets"),
		},
		session: &session{
			address: address, token: strings.TrimSpace(token), tokenPath: takeOption("token_path", ""),
			roleID: takeOption("role_id", ""), secretIDPath: takeOption("secret_id_path", ""),
			authMount: takeOption("auth_mount_point", "approle"),
		},
	}
	for name := range query {
		return nil, fmt.Errorf("unknown option `%s`; expected mount_point, connections_path, variables_path, secrets_path, "+
			"token_path, role_id, secret_id_path or auth_mount_point", name)
	}
	if v.mount == "" {
		return nil, errors.New("mount_point is empty")
	}
	return v, v.session.checkCredentials()
}

// Fetch implements vault.SecretStore.
func (v *HashiCorpVault) Fetch(ctx context.Context, kind, name string) (text string, exists bool, err error) {
	if v.basePaths[kind] == "" {
		return "", false, nil
	}
	fields, err := v.readFields(ctx, strings.Trim(v.basePaths[kind], "/")+"/"+name)
	if err != nil || fields == nil {
		return "", false, err
	}
	if kind == "connection" {
		data, err := json.Marshal(fields)
		return cmp.Or(fields.Text("conn_uri"), string(data)), true, err
	}
	if value := fields["value"]; value == nil || bytes.Equal(value, []byte("null")) {
		return "", false, errors.New("the entry in Vault has no field `value`")
	}
	return fields.Text("value"), true, nil
}

// readFields returns the fields of the entry at path under the mount, or nil if it does not exist or is deleted.
func (v *HashiCorpVault) readFields(ctx context.Context, path string) (conn.Extra, error) {
	version, err := v.detectEngineVersion(ctx)
	if err != nil {
		return nil, err
	}
	if version == 2 {
		path = "data/" + path
	}
	response, err := v.session.readPath(ctx, v.mount+"/"+path)
	switch {
	case err != nil:
		return nil, err
	case response.isMissingEntry():
		return nil, nil
	case response.status != http.StatusOK:
		v.engineVersion.Store(0) // The engine may have been upgraded.
		return nil, response.newError()
	}
	var entry struct{ Data map[string]json.RawMessage }
	if version == 2 {
		err = json.Unmarshal(response.Data, &entry)
	} else {
		err = json.Unmarshal(response.Data, &entry.Data)
	}
	if err != nil || entry.Data == nil {
		return nil, fmt.Errorf("the response for %s has no fields", response.url)
	}
	return entry.Data, nil
}

// detectEngineVersion asks for the version of the mount, as Vault's own command does. A configured version could be
// wrong, and every entry would then appear to be missing.
func (v *HashiCorpVault) detectEngineVersion(ctx context.Context) (int32, error) {
	if version := v.engineVersion.Load(); version != 0 {
		return version, nil
	}
	response, err := v.session.readPath(ctx, "sys/internal/ui/mounts/"+v.mount)
	if err != nil {
		return 0, err
	}
	if response.status != http.StatusOK {
		return 0, fmt.Errorf("cannot use the mount_point %q: %w", v.mount, response.newError())
	}
	var mount struct {
		Path, Type string
		Options    struct{ Version string }
	}
	if json.Unmarshal(response.Data, &mount) != nil || mount.Type != "kv" && mount.Type != "generic" || mount.Path != v.mount+"/" {
		return 0, fmt.Errorf("the mount_point %q is not the path of a key-value engine", v.mount)
	}
	version := int32(1)
	if mount.Options.Version == "2" {
		version = 2
	}
	v.engineVersion.Store(version)
	return version, nil
}
