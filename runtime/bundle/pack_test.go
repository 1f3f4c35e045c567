package bundle_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"dagc/runtime/bundle"
	"dagc/runtime/errcode"
	"dagc/spec/testutil/testenv"
)

func writeTree(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		testenv.Must(0, os.MkdirAll(filepath.Dir(path), 0o700))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			testenv.Must(0, os.Symlink(target, path))
		} else {
			testenv.Must(0, os.WriteFile(path, []byte(text), 0o600))
		}
	}
	return dir
}

func packDirectory(dir string) (*bundle.Archive, error) {
	return bundle.Pack(dir, bundle.GitIgnoreFile, bundle.DagcIgnoreFile)
}

func listPackedFiles(t *testing.T, dir string) (names []string) {
	target := t.TempDir()
	testenv.Must(bundle.Extract(bytes.NewReader(testenv.Must(packDirectory(dir)).Data), target))
	testenv.Must(0, fs.WalkDir(os.DirFS(target), ".", func(name string, entry fs.DirEntry, err error) error {
		if !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func assertInvalid(t *testing.T, err error, expected string) {
	t.Helper()
	if !errors.Is(err, errcode.ErrInvalid) || !strings.Contains(err.Error(), expected) {
		t.Errorf("actual error %v, expected an invalid-input error with %q", err, expected)
	}
}

func TestPack_AppliesIgnoreFiles(t *testing.T) {
	checkout := writeTree(t, map[string]string{
		".git/HEAD": "", ".gitignore": ".env\n/build\n*.csv\n",
		"dags/.dagcignore": "\ufeffnotes/\r\n!seed.csv\r\n", "dags/.env": "", "dags/notes/a.md": "", "dags/a.dag": "",
		"dags/seed.csv": "", "dags/dump.csv": "", "dags/lib/.gitignore": "/local.py", "dags/lib/local.py": "",
		"dags/local.py": "", "dags/lib/__pycache__/a.pyc": "", "dags/.#a.dag": "-> user@host", "dags/link": "-> lib",
		"build/b.dag": "",
	})
	expected := []string{".dagcignore", "a.dag", "lib/.gitignore", "link", "local.py", "seed.csv"}
	if actual := listPackedFiles(t, filepath.Join(checkout, "dags")); !slices.Equal(actual, expected) {
		t.Errorf("actual %q, expected %q", actual, expected)
	}
	if actual := listPackedFiles(t, filepath.Join(checkout, "build")); !slices.Equal(actual, []string{"b.dag"}) {
		t.Errorf("a directory that is itself ignored has the files %q", actual)
	}
}

func TestPack_HashDependsOnlyOnContent(t *testing.T) {
	files := map[string]string{"a.dag": "a", "bin/s.sh": "s"}
	expected := testenv.Must(packDirectory(writeTree(t, files))).Hash
	dir := writeTree(t, files)
	script := filepath.Join(dir, "bin/s.sh")
	testenv.Must(0, errors.Join(os.Chtimes(script, time.Time{}, time.Unix(1, 0)), os.Chmod(script, 0o664)))
	if actual := testenv.Must(packDirectory(dir)).Hash; actual != expected {
		t.Error("a time or a permission changed the hash")
	}
	testenv.Must(0, os.Chmod(script, 0o700))
	if actual := testenv.Must(packDirectory(dir)).Hash; actual == expected {
		t.Error("the executable bit did not change the hash")
	}
}

func TestPack_RejectsInvalidDirectory(t *testing.T) {
	for target, expected := range map[string]string{
		"..": "not a relative path inside", t.TempDir(): "not a relative path inside", "missing": "missing or ignored",
	} {
		_, err := packDirectory(writeTree(t, map[string]string{"link": "-> " + target}))
		assertInvalid(t, err, expected)
	}
	dir := writeTree(t, map[string]string{"large": ""})
	testenv.Must(0, os.Truncate(filepath.Join(dir, "large"), bundle.MaxBytes+1))
	_, err := packDirectory(dir)
	assertInvalid(t, err, "limit of 64 MiB at large")

	testenv.Must(0, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
	_, err = packDirectory(dir)
	assertInvalid(t, err, "fifo is not a file")
}

func TestExtract_RejectsInvalidArchive(t *testing.T) {
	newLink := func(name, target string) tar.Header {
		return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
	}
	for _, test := range []struct {
		expected string
		headers  []tar.Header
	}{
		{"leads outside", []tar.Header{{Name: "../a"}}},
		{"leads outside", []tar.Header{{Name: filepath.Join(t.TempDir(), "a")}}},
		{"not a relative path inside", []tar.Header{newLink("link", "..")}},
		{"not a relative path inside", []tar.Header{newLink("sub/up", ".."), newLink("link", "sub/up/..")}},
		{"conflicts", []tar.Header{newLink("link", ".."), {Name: "link/a"}}},
		{"conflicts", []tar.Header{{Name: "a"}, {Name: "./a"}}},
		{"not in the bundle", []tar.Header{{Typeflag: tar.TypeLink, Name: "a", Linkname: "../a"}}},
		{"limit of 64 MiB", []tar.Header{{Name: "a", Size: bundle.MaxBytes + 1}}},
		{"not a complete .tar.gz", []tar.Header{{Name: "a", Size: 10}}},
	} {
		var archive bytes.Buffer
		compressor := gzip.NewWriter(&archive)
		writer := tar.NewWriter(compressor)
		for _, header := range test.headers {
			testenv.Must(0, writer.WriteHeader(&header))
		}
		testenv.Must(0, compressor.Close())
		parent := t.TempDir()
		_, err := bundle.Extract(&archive, testenv.Must(os.MkdirTemp(parent, "")))
		assertInvalid(t, err, test.expected)
		if entries := testenv.Must(os.ReadDir(parent)); len(entries) != 1 {
			t.Errorf("%v wrote outside the directory", test.headers)
		}
	}
}
