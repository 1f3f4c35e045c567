package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"dagc/runtime/auth"
	"dagc/runtime/service"
)

// accessFlags specify the teams and the OpenID provider of `dagc serve`.
type accessFlags struct {
	path string
	// load sets these from the file at path.
	policy       *auth.Policy
	clientSecret string
}

func (f *accessFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.path, "access", "", "read teams and single sign-on settings from this YAML `FILE`")
}

// load reads the access file, if any, and checks it against the other flags.
func (f *accessFlags) load(publicURL string, hasRemoteWorkers bool) error {
	if f.path == "" {
		return nil
	}
	text, err := os.ReadFile(f.path)
	if err == nil {
		f.policy, err = auth.ParsePolicy(text)
	}
	switch {
	case err != nil:
		return fmt.Errorf("cannot use --access %s: %w", f.path, err)
	case f.policy.HasQueues() && !hasRemoteWorkers:
		return newUsageError("the `queues` of %s need --nats, without which every task runs on the server", f.path)
	case f.policy.OIDC == nil:
		return nil
	case publicURL == "":
		return newUsageError("the `oidc` section of %s needs --public-url, to which the provider redirects", f.path)
	}
	return f.loadClientSecret(f.policy.OIDC.ClientSecretFile)
}

// loadClientSecret reads the file at secretPath, if any, which is absolute or relative to the access file.
func (f *accessFlags) loadClientSecret(secretPath string) error {
	if secretPath == "" {
		return nil
	}
	if !filepath.IsAbs(secretPath) {
		secretPath = filepath.Join(filepath.Dir(f.path), secretPath)
	}
	text, err := os.ReadFile(secretPath)
	if err != nil {
		return fmt.Errorf("cannot read oidc.client_secret_file: %w", err)
	}
	f.clientSecret = strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if f.clientSecret == "" {
		return fmt.Errorf("oidc.client_secret_file %s is empty", secretPath)
	}
	return nil
}

func (f *accessFlags) configureService(svc *service.Service, publicURL string) {
	svc.SetPolicy(f.policy)
	if f.policy != nil && f.policy.OIDC != nil {
		svc.Auth().EnableOIDC(f.clientSecret, publicURL)
	}
}
