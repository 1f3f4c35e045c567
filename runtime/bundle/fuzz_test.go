package bundle_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dagc/runtime/bundle"
	"dagc/runtime/errcode"
	"dagc/spec/testutil/testenv"
)

// buildArchive returns an archive with an entry for each line of listing: a tar type flag, a name, and optionally ">"
// and a link target. It omits an entry that tar cannot encode.
func buildArchive(listing string) []byte {
	var archive bytes.Buffer
	compressor := testenv.Must(gzip.NewWriterLevel(&archive, gzip.NoCompression))
	writer := tar.NewWriter(compressor)
	for line := range strings.FieldsSeq(listing) {
		name, target, _ := strings.Cut(line[1:], ">")
		_ = writer.WriteHeader(&tar.Header{Typeflag: line[0], Name: name, Linkname: target})
	}
	testenv.Must(0, errors.Join(writer.Close(), compressor.Close()))
	return archive.Bytes()
}

// FuzzExtract checks that an archive is either rejected as invalid, or extracted to files that are all inside the
// directory and that survive a round trip through Pack.
func FuzzExtract(f *testing.F) {
	for _, seed := range []string{
		"5a/ 0a/b 2c>a/b 1d>a/b 0./e/../f", "2a>.. 0a/x", "2a/up>.. 2b>a/up/../sibling", "2a>b 2b>a", "0../x", "0.", "6fifo",
		"0a/b 1c>a", "2a", "1a>.", "0" + strings.Repeat("directory/", 500) + "a",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, listing string) {
		// The nesting keeps a path that escaped inside the temporary directory.
		parent := testenv.Must(filepath.EvalSymlinks(t.TempDir())) + strings.Repeat("/p", strings.Count(listing, ".."))
		dir := filepath.Join(parent, "bundle")
		testenv.Must(0, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(parent, "sibling"), nil, 0o600)))
		if strings.Contains(" "+listing, "0/") {
			t.Skip() // TestExtract_RejectsInvalidArchive covers an absolute path.
		}
		_, err := bundle.Extract(bytes.NewReader(buildArchive(listing)), dir)
		if entries := testenv.Must(os.ReadDir(parent)); len(entries) != 2 {
			t.Fatalf("the parent directory has %v", entries)
		}
		if errors.Is(err, errcode.ErrInvalid) {
			return
		} else if err != nil {
			t.Fatalf("actual error %v, expected an invalid-input error", err)
		}
		testenv.Must(0, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			if resolved, err := filepath.EvalSymlinks(path); err != nil || !strings.HasPrefix(resolved+"/", dir+"/") {
				t.Fatalf("%.200s resolves to %q (%v)", path, resolved, err)
			}
			return nil
		}))
		expected := testenv.Must(bundle.Pack(dir))
		if actual, err := bundle.Extract(bytes.NewReader(expected.Data), t.TempDir()); err == nil && actual != expected.Hash {
			t.Fatalf("actual hash %s, expected %s", actual, expected.Hash)
		} else if err != nil && !errors.Is(err, errcode.ErrInvalid) { // A link may point to an ignored path.
			t.Fatal(err)
		}
	})
}
