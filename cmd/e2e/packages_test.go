package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"dagc/spec/testutil/testenv"
)

func TestPackages_InstallUpgradeAndPurge(t *testing.T) {
	t.Parallel()
	const installHint = "on Debian, apt-get install git rpm systemd bash-completion zsh fish"
	for _, program := range []string{"dpkg", "git", "rpmbuild", "systemd-analyze", "systemd-sysusers", "zsh", "fish"} {
		testenv.RequireProgram(t, installHint, program)
	}
	if _, err := os.Stat("/usr/share/bash-completion/bash_completion"); err != nil {
		testenv.SkipMissing(t, "bash-completion", installHint)
	}
	testscript.Run(t, testscript.Params{
		Files: []string{"testdata/packages.txtar"},
		Setup: func(env *testscript.Env) error {
			env.Setenv("REPO", testenv.Must(filepath.Abs("../..")))
			return nil
		},
	})
}
