package supervisor

import (
	"os"

	"golang.org/x/sys/unix"
)

func readBootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }

// FindExecutable returns the path of the running executable.
func FindExecutable() (string, error) { return os.Executable() }

// DescribeKillScope returns "", since launchd kills only a job's process group, which a supervisor has left.
func DescribeKillScope() string { return "" }
