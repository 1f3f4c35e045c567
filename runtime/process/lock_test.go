package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"dagc/spec/testutil/testenv"
	"dagc/stdlib/action"
)

func TestAcquire_ReusesLeftoverLockFileOnlyWithoutProcesses(t *testing.T) {
	pool := &lockPool{dir: t.TempDir()}
	for name, record := range map[string]string{"0": hashID("running") + " 0", "1": hashID("power cut") + " 1", "2": "\x00\x00"} {
		testenv.Must(0, os.WriteFile(filepath.Join(pool.dir, name), []byte(record), 0o600))
	}
	// This process has closed the descriptor of its lock.
	orphan := exec.CommandContext(t.Context(), "sh", "-c", "echo; read line")
	orphan.Env = []string{action.TryVariable + "=" + pool.newTag(hashID("running"), "").token}
	orphan.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // As a try has; an inherited session id is 0 in a container.
	input, output := testenv.Must(orphan.StdinPipe()), testenv.Must(orphan.StdoutPipe())
	testenv.Must(0, orphan.Start())
	defer func() { _ = orphan.Wait() }()
	defer input.Close()
	testenv.Must(output.Read(make([]byte, 1)))
	for _, expected := range []int{1, 2, 3} {
		lock := testenv.Must(pool.acquire(hashID("next")))
		defer pool.release(lock)
		if lock.index != expected {
			t.Errorf("acquired the file %d, expected %d", lock.index, expected)
		}
	}
}
