package bundle_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"dagc/runtime/bundle"
	"dagc/spec/testutil/testenv"
)

func TestAcquire_ReplacesModifiedCopy(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can write to a read-only bundle")
	}
	for name, modifyFile := range map[string]func(path string) error{
		"same size": func(path string) error { return os.WriteFile(path, []byte("next"), 0) },
		"removed":   os.Remove,
		"created":   func(path string) error { return os.WriteFile(path+".csv", nil, 0o644) },
	} {
		t.Run(name, func(t *testing.T) {
			cache, source := bundle.NewCache(newCacheDir(t)), newSource(t, "text")
			writerLease := testenv.Must(cache.Acquire(t.Context(), source, source.Hash))
			defer writerLease.Release()
			testenv.Must(0, modifyFile(filepath.Join(writerLease.Dir(), "sub/file")))
			laterLease := testenv.Must(cache.Acquire(t.Context(), source, source.Hash))
			defer laterLease.Release()
			if writerLease.Verify() == nil {
				t.Error("the modified copy passed Verify")
			}
			if err := laterLease.Verify(); err != nil {
				t.Error(err)
			}
			if actual, err := os.ReadFile(filepath.Join(laterLease.Dir(), "sub/file")); string(actual) != "text" {
				t.Errorf("actual %q, %v", actual, err)
			}
		})
	}
}

func TestVerify_AcceptsTemporaryFile(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can write to a read-only bundle")
	}
	cache, source := bundle.NewCache(newCacheDir(t)), newSource(t, "text")
	lease := testenv.Must(cache.Acquire(t.Context(), source, source.Hash))
	defer lease.Release()
	path := filepath.Join(lease.Dir(), "sub/temporary")
	testenv.Must(0, errors.Join(os.WriteFile(path, nil, 0o644), os.Remove(path)))
	if err := lease.Verify(); err != nil {
		t.Error(err)
	}
}
