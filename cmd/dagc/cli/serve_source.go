package cli

import (
	"cmp"
	"os"
	"time"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/dagwatcher"
	"dagc/cmd/internal/deployer"
	"dagc/cmd/internal/gitsource"
	"dagc/cmd/internal/loader"
	"dagc/cmd/internal/settings"
	"dagc/runtime/home"
	"dagc/runtime/service"
)

// dagSourceFlags specify where `dagc serve` gets its dags: from a directory, a repository, or `dagc deploy`.
type dagSourceFlags struct {
	cmd                 *cobra.Command
	gitURL, ref, subdir string
	pollInterval        time.Duration

	// deployer is set by configure, unless the server watches a directory.
	deployer *deployer.Deployer
}

func (f *dagSourceFlags) addFlags(cmd *cobra.Command) {
	f.cmd = cmd
	cmd.Flags().StringVar(&f.gitURL, "git", "", "instead of DIR, deploy each commit of the repository at this `URL` (default $DAGC_GIT_URL)")
	cmd.Flag("git").Annotations = map[string][]string{settings.VariableAnnotation: {"DAGC_GIT_URL"}}
	cmd.Flags().StringVar(&f.ref, "ref", "HEAD", "with --git, the branch, tag or commit to follow, a `REF`")
	cmd.Flags().StringVar(&f.subdir, "subdir", "", "with --git, the `DIR` of the repository that contains the dags")
	f.pollInterval = 30 * time.Second
	addDurationFlag(cmd, &f.pollInterval, "git-interval", "with --git, check for a new commit this often")
}

// configure checks the flags, and sets the source of dags in config. dir is the argument DIR, or "".
func (f *dagSourceFlags) configure(config *service.ServeConfig, dir string, loader loader.Loader) (err error) {
	url := f.gitURL
	if dir == "" {
		url = cmp.Or(url, os.Getenv("DAGC_GIT_URL"))
	}
	isSet := f.cmd.Flags().Changed
	switch {
	case dir != "" && url != "":
		return newUsageError("give either DIR or --git; --subdir selects a directory of the repository")
	case url == "" && (isSet("git") || isSet("ref") || isSet("subdir") || isSet("git-interval")):
		return newUsageError("--ref, --subdir and --git-interval need a URL in --git")
	case f.pollInterval <= 0:
		return newUsageError("--git-interval must be positive")
	case dir != "":
		config.DagSource = &dagwatcher.Directory{Dir: dir, Loader: loader, Log: config.Log}
		return checkDagDirectory(dir)
	}
	f.deployer = &deployer.Deployer{Loader: loader, PollInterval: f.pollInterval, Log: config.Log}
	config.DagSource = f.deployer
	config.Deployer = f.deployer
	if url != "" {
		if f.deployer.Repository, err = gitsource.New(url, f.ref, f.subdir); err != nil {
			return usageError{err}
		}
	}
	return nil
}

func checkDagDirectory(dir string) error {
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		return newUsageError("%s is a file; DIR must be the directory that contains the dags", dir)
	}
	return err
}

// attachService gives the source of dags the service and the state directory, once they are open.
func (f *dagSourceFlags) attachService(svc *service.Service, state home.Home) {
	if f.deployer != nil {
		f.deployer.Service = svc
		f.deployer.TemporaryDir = state.Path("deploying")
	}
}
