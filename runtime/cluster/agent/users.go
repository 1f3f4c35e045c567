package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

// Users determines the operating system's user of each task.
type Users struct {
	// Default is the user of a task without run_as_user, or "" for the user of this process.
	Default string
	// NewCommand returns a command that calls ServeUser with dir and its standard input.
	NewCommand func(dir string) *exec.Cmd
}

// inheritedVariables are the only variables of this process that another user's tasks get.
var inheritedVariables = []string{"PATH", "LANG", "LC_ALL", "TZ"}

// account is a user other than that of this process.
type account struct {
	name, homeDir string
	credential    syscall.Credential
}

// Check returns an error unless this process can run tasks as u.Default.
func (u Users) Check() error {
	_, err := u.findAccount("")
	return err
}

// findAccount returns the account of a task with runAsUser, or nil if the task runs as the user of this process.
func (u Users) findAccount(runAsUser string) (*account, error) {
	name := cmp.Or(runAsUser, u.Default)
	if name == "" {
		return nil, nil
	}
	found, err := lookupAccount(name)
	switch {
	case err != nil:
		return nil, err
	case u.Default != "" && found.credential.Uid == 0:
		return nil, fmt.Errorf("cannot run as %q: with --task-user, no task runs as root", name)
	case int(found.credential.Uid) == os.Geteuid() && u.Default == "":
		return nil, nil
	case os.Geteuid() != 0 || u.NewCommand == nil:
		return nil, fmt.Errorf("cannot run as %q: the server or worker must run as root to change the user", name)
	}
	return found, nil
}

func lookupAccount(name string) (*account, error) {
	entry, err := user.Lookup(name)
	if errors.As(err, new(user.UnknownUserError)) {
		return nil, fmt.Errorf("cannot run as %q: there is no such user in /etc/passwd", name)
	} else if err != nil {
		return nil, err
	}
	groups, err := entry.GroupIds()
	if err != nil {
		return nil, err
	}
	var ids []uint32
	for _, text := range append([]string{entry.Uid, entry.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, err
		}
		ids = append(ids, uint32(id))
	}
	return &account{name, entry.HomeDir, syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}}, nil
}

// configureCommand makes cmd run as the account, in its own session and with a minimal environment.
func (a *account) configureCommand(cmd *exec.Cmd) *exec.Cmd {
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: &a.credential}
	cmd.Env = []string{"HOME=" + a.homeDir, "USER=" + a.name, "LOGNAME=" + a.name}
	for _, name := range inheritedVariables {
		if text, isSet := os.LookupEnv(name); isSet {
			cmd.Env = append(cmd.Env, name+"="+text)
		}
	}
	return cmd
}
