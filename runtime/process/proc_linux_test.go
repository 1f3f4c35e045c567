package process

import (
	"os"
	"os/exec"
	"testing"

	"dagc/spec/testutil/testenv"
)

func TestHasChildren_DistinguishesParentFromLeaf(t *testing.T) {
	leaf := exec.CommandContext(t.Context(), "cat")
	input := testenv.Must(leaf.StdinPipe())
	testenv.Must(0, leaf.Start())
	defer func() { _ = leaf.Wait() }()
	defer input.Close()
	if !HasChildren(os.Getpid()) {
		t.Error("expected the test's process to have a child")
	}
	if HasChildren(leaf.Process.Pid) {
		t.Error("expected cat to have no child")
	}
}
