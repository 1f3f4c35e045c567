package bundle_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"dagc/runtime/bundle"
	"dagc/spec/testutil/testenv"
)

// countingSource serves one archive under any hash.
type countingSource struct {
	*bundle.Archive
	downloadCount atomic.Int32
}

func (s *countingSource) ReadBundleChunk(_ context.Context, _ string, index int) ([]byte, error) {
	if index > 0 {
		return nil, nil
	}
	s.downloadCount.Add(1)
	return s.Data, nil
}

func newSource(t *testing.T, text string) *countingSource {
	return &countingSource{Archive: testenv.Must(packDirectory(writeTree(t, map[string]string{"sub/file": text})))}
}

func newCacheDir(t *testing.T) string {
	dir := t.TempDir()
	t.Cleanup(func() { testenv.Must(0, bundle.RemoveTree(dir)) })
	return dir
}

func TestAcquire_IsSafeForConcurrentTries(t *testing.T) {
	dir, source := newCacheDir(t), newSource(t, "text")
	var tries sync.WaitGroup
	const processCount = 3
	for range processCount {
		cache := bundle.NewCache(dir)
		for range 10 {
			tries.Go(func() {
				lease := testenv.Must(cache.Acquire(t.Context(), source, source.Hash))
				defer lease.Release()
				path := filepath.Join(lease.Dir(), "sub/file")
				if text, err := os.ReadFile(path); string(text) != "text" {
					t.Errorf("actual %q, %v", text, err)
				}
				if mode := testenv.Must(os.Stat(path)).Mode() | testenv.Must(os.Stat(lease.Dir())).Mode(); mode&0o222 != 0 {
					t.Errorf("the bundle is writable: %v", mode)
				}
			})
		}
	}
	tries.Wait()
	if count, entries := source.downloadCount.Load(), testenv.Must(os.ReadDir(dir)); count > processCount || len(entries) != 1 {
		t.Errorf("%d downloads left %v", count, entries)
	}
}

func TestAcquire_RejectsContentWithAnotherHash(t *testing.T) {
	dir := newCacheDir(t)
	_, err := bundle.NewCache(dir).Acquire(t.Context(), newSource(t, "corrupt"), newSource(t, "text").Hash)
	if entries := testenv.Must(os.ReadDir(dir)); err == nil || !strings.Contains(err.Error(), "has the hash") || len(entries) > 0 {
		t.Errorf("actual error %v, with the entries %v", err, entries)
	}
}

func TestAcquire_EvictsOnlyUnusedBundles(t *testing.T) {
	dir, oldest := newCacheDir(t), newSource(t, "oldest")
	cache := bundle.NewCache(dir)
	lease := testenv.Must(cache.Acquire(t.Context(), oldest, oldest.Hash))
	defer lease.Release()
	for i := range 12 {
		source := newSource(t, fmt.Sprint(i))
		testenv.Must(cache.Acquire(t.Context(), source, source.Hash)).Release()
	}
	if _, err := os.Stat(filepath.Join(lease.Dir(), "sub/file")); err != nil {
		t.Error(err)
	}
	if entries := testenv.Must(os.ReadDir(dir)); len(entries) > 9 {
		t.Errorf("actual %d entries, expected at most 8 and the one in use", len(entries))
	}
}
