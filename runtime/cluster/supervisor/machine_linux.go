package supervisor

import (
	"os"
	"slices"
	"strings"
)

func readBootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

// FindExecutable returns a path of the running executable that stays valid when its file is replaced or removed.
func FindExecutable() (string, error) { return "/proc/self/exe", nil }

// containerInits are the programs that, as a container's first process, exit when their child does.
var containerInits = []string{"tini", "tini-static", "docker-init", "podman-init", "catatonit", "dumb-init", "sh", "bash"}

// DescribeKillScope returns what may kill every descendant of this process when it exits, or "" if nothing is known to.
func DescribeKillScope() string {
	initName, _ := os.ReadFile("/proc/1/comm") // Without it, the parent is taken for the machine's init.
	isContainerInit := slices.Contains(containerInits, strings.TrimSpace(string(initName)))
	switch parent := os.Getppid(); {
	case parent == 0 || parent == 1 && isContainerInit: // The id of a parent outside the PID namespace is 0.
		return "a container"
	case os.Getenv("INVOCATION_ID") != "":
		return "a systemd unit"
	default:
		return ""
	}
}
