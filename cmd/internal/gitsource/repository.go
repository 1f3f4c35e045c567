// Package gitsource reads a ref of a git repository with the git program.
//
// It keeps no clone: each checkout is a shallow fetch into an empty directory, so neither a crash nor a force push
// leaves state to repair. The credentials of a URL appear in no message, command line or file.
package gitsource

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"dagc/runtime/errcode"
)

const (
	queryTimeout    = 30 * time.Second
	checkoutTimeout = 10 * time.Minute
)

// Repository is a subdirectory of a remote repository at a ref.
type Repository struct {
	remote      remote
	ref, subdir string
}

// New validates its arguments, and does not contact the repository. ref is a branch, a tag, a full commit hash or HEAD.
func New(url, ref, subdir string) (*Repository, error) {
	remote, err := parseRemote(url)
	if err != nil {
		return nil, fmt.Errorf("--git: %w", err)
	}
	if _, err := os.Stat(url); err == nil { // Git runs in another directory.
		if remote.fetchURL, err = filepath.Abs(url); err != nil {
			return nil, err
		}
	}
	if ref == "" || strings.ContainsAny(ref, ":*?[^~ ") || strings.ContainsAny(ref[:1], "+-") {
		return nil, fmt.Errorf("--ref is %q; expected a branch, a tag or a full commit hash", ref)
	}
	if subdir = path.Clean(subdir); !filepath.IsLocal(subdir) {
		return nil, fmt.Errorf("--subdir is %q; expected a relative path inside the repository", subdir)
	}
	if _, err := exec.LookPath("git"); err != nil {
		return nil, fmt.Errorf("--git needs the git program: %w", err)
	}
	return &Repository{remote: remote, ref: ref, subdir: subdir}, nil
}

// String returns URL#REF or URL#REF:SUBDIR, without credentials.
func (r *Repository) String() string {
	return r.remote.displayURL + "#" + strings.TrimSuffix(r.ref+":"+r.subdir, ":.")
}

// QueryRevision returns opaque text that changes whenever the ref does.
func (r *Repository) QueryRevision(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return r.runGit(ctx, "", "ls-remote", "--", r.remote.fetchURL, r.ref)
}

// CheckOut writes the files of the ref into the empty directory dir, and returns the path of the subdirectory.
func (r *Repository) CheckOut(ctx context.Context, dir string) (subdir, commit string, err error) {
	ctx, cancel := context.WithTimeout(ctx, checkoutTimeout)
	defer cancel()
	for _, args := range [][]string{
		{"init", "--quiet"},
		{"fetch", "--quiet", "--depth=1", "--no-tags", "origin", r.ref},
		{"checkout", "--quiet", "--detach", "FETCH_HEAD"},
	} {
		if _, err := r.runGit(ctx, dir, args...); err != nil {
			return "", "", err
		}
	}
	if commit, err = r.runGit(ctx, dir, "rev-parse", "HEAD"); err != nil {
		return "", "", err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", "", err
	}
	defer root.Close()
	if info, err := root.Stat(r.subdir); err != nil || !info.IsDir() {
		return "", "", errcode.New(errcode.ErrInvalid, "--subdir %s is not a directory inside commit %.12s", r.subdir, commit)
	}
	if _, err := root.Stat(".gitmodules"); err == nil {
		_, err := r.runGit(ctx, dir, "submodule", "--quiet", "update", "--init", "--recursive", "--depth=1", "--", r.subdir)
		if err != nil {
			return "", "", err
		}
	}
	return filepath.Join(dir, r.subdir), commit, nil
}

func (r *Repository) runGit(ctx context.Context, dir string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), r.listVariables()...)
	cmd.Stderr = &stderr
	// In its own session ssh has no terminal to prompt on, and one signal stops git with its helpers.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	if err == nil {
		return strings.TrimSpace(string(output)), nil
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	message := strings.Join(strings.Fields(r.remote.maskSecrets(stderr.String())), " ")
	return "", fmt.Errorf("cannot read %s: git %s: %w: %s", r, args[0], err, message)
}

// listVariables returns the environment entries that configure git.
func (r *Repository) listVariables() []string {
	settings := [][2]string{{"remote.origin.url", r.remote.fetchURL}, {"core.autocrlf", "false"}, {"maintenance.auto", "false"}}
	if r.remote.header != "" {
		settings = append(settings, [2]string{r.remote.headerKey, r.remote.header})
	}
	variables := []string{"GIT_TERMINAL_PROMPT=0", fmt.Sprint("GIT_CONFIG_COUNT=", len(settings))}
	for i, setting := range settings {
		variables = append(variables, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting[1]))
	}
	return variables
}

// DescribeCommit returns the commit of the checkout that contains dir, followed by -dirty if dir differs from it. It
// returns "" if git cannot tell.
func DescribeCommit(ctx context.Context, dir string) string {
	commit, commitErr := exec.CommandContext(ctx, "git", "-C", dir, "rev-parse", "HEAD").Output()
	changes, changesErr := exec.CommandContext(ctx, "git", "-C", dir, "status", "--porcelain", "--", ".").Output()
	if commitErr != nil || changesErr != nil {
		return ""
	}
	if len(changes) > 0 {
		return strings.TrimSpace(string(commit)) + "-dirty"
	}
	return strings.TrimSpace(string(commit))
}
