package home

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAt_RejectsDirectoryOfAnotherUser(t *testing.T) {
	dir := "/"
	if os.Geteuid() == 0 {
		dir = t.TempDir()
		if err := os.Chown(dir, 12345, 12345); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := At(dir); err == nil || !strings.Contains(err.Error(), "belongs to another user") {
		t.Errorf("actual error: %v", err)
	}
}

func TestOpenStore_CreatesPrivateFiles(t *testing.T) {
	h := Home{Dir: filepath.Join(t.TempDir(), "state")}
	s, err := h.OpenStore(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for _, name := range []string{"", "state.db", "state.db-wal", "state.db-shm"} {
		if info, err := os.Stat(h.Path(name)); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%q: %v, %v", name, info, err)
		}
	}
}

func TestOwner_IsAliveUntilReleased(t *testing.T) {
	h := Home{Dir: t.TempDir()}
	owner, err := h.NewOwner()
	if err != nil {
		t.Fatal(err)
	}
	if !h.IsOwnerAlive(owner.Name) {
		t.Error("a new owner is dead")
	}
	if err := owner.Release(); err != nil || h.IsOwnerAlive(owner.Name) {
		t.Errorf("a released owner is alive: %v", err)
	}
}
