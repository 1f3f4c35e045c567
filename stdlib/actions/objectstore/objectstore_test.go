package objectstore

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dagc/spec/testutil/testenv"
	"dagc/spec/testutil/tests3"
	"dagc/stdlib/action"
	"dagc/stdlib/action/actiontest"
	"dagc/stdlib/actions/internal/location"
	"dagc/stdlib/value"
)

type list = []value.Value

func assertEqual(t *testing.T, expected, actual any) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("(-expected +actual):\n%.2000s", diff)
	}
}

// writeFiles creates each of names in the try's directory, with its name as its content.
func writeFiles(t *testing.T, try *action.Try, names ...string) {
	t.Helper()
	for _, name := range names {
		path := try.Path(name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(name), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func runAction(t *testing.T, a *action.Action, try *action.Try, glob string, interpolations ...value.Value) (value.Value, error) {
	try.Fields[a.Name()] = actiontest.Template(glob, interpolations...)
	return a.Run(t.Context(), try)
}

func mustRunAction(t *testing.T, a *action.Action, try *action.Try, glob string, interpolations ...value.Value) value.Value {
	t.Helper()
	output, err := runAction(t, a, try, glob, interpolations...)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

func TestDelete_RejectsInterpolationThatWidensGlob(t *testing.T) {
	try := actiontest.NewTry(t, actiontest.Fields{})
	writeFiles(t, try, "out/a.csv", "out/day/b.csv", "out/*")
	for _, c := range []struct {
		glob          string
		interpolation value.Value
		expected      string
	}{
		{"out/{{}}*", "", "is empty"},
		{"out/{{}}/**", " ", "is empty"},
		{"out/{{}}*", nil, "is nil"},
		{"out/{{}}/*", ".", "segment"},
		{"out/day/{{}}/*", "..", "segment"},
		{"out/{{}}/*", "/", "slash"},
		{"{{}}**", "out/", "slash"},
		{"{{}}/*", "out//day", "empty path segment"},
		{"out/{{}}", value.Raw("*"), "raw()"},
		{"out/{x,{{}}}*", ",", "braces"},
	} {
		_, err := runAction(t, Delete(), try, c.glob, c.interpolation)
		actiontest.AssertError(t, err, "nothing was deleted", c.expected)
		actiontest.AssertError(t, Delete().Simulate(try, nil), c.expected)
	}
	assertEqual(t, 1, mustRunAction(t, Delete(), try, "{{}}", "out/*"))
	assertEqual(t, list{"out/a.csv", "out/day/b.csv"}, mustRunAction(t, List(), try, "out/**"))
}

func TestDelete_DoesNotFollowSymbolicLinks(t *testing.T) {
	try := actiontest.NewTry(t, actiontest.Fields{})
	writeFiles(t, try, "out/day/a.csv", "kept/b.csv")
	if err := os.Symlink("../kept", try.Path("out/link")); err != nil {
		t.Fatal(err)
	}
	mustRunAction(t, Delete(), try, "out/*/*.csv")
	mustRunAction(t, Delete(), try, "out/**")
	assertEqual(t, list{"kept/b.csv"}, mustRunAction(t, List(), try, "**"))
}

func TestCopy_SelectsLocalDestination(t *testing.T) {
	try := actiontest.NewTry(t, actiontest.Fields{})
	writeFiles(t, try, "in/a[1].csv", "in/deep/b.csv", "existing/x")
	for _, c := range []struct {
		glob, to string
		expected list
	}{
		{"in/deep/b.csv", "renamed.csv", list{"renamed.csv"}},
		{"in/deep/b.csv", "new/", list{"new/b.csv"}},
		{"in/deep/b.csv", "existing", list{"existing/b.csv"}},
		{"in/*", "flat", list{"flat/a[1].csv"}},
		{"in/**", "tree/", list{"tree/a[1].csv", "tree/deep/b.csv"}},
	} {
		try.Fields["to"] = c.to
		assertEqual(t, c.expected, mustRunAction(t, Copy(), try, c.glob))
	}
	assertEqual(t, "in/deep/b.csv", string(testenv.Must(os.ReadFile(try.Path("tree/deep/b.csv")))))
	assertEqual(t, list{"tree/a[1].csv"}, mustRunAction(t, Copy(), try, "{{}}", "in/a[1].csv"))
	for _, glob := range []string{"in/*.tsv", "in/missing.csv"} {
		_, err := runAction(t, Copy(), try, glob)
		actiontest.AssertError(t, err, "no file matches "+glob)
	}
	_, err := runAction(t, Copy(), try, "in")
	actiontest.AssertError(t, err, "in is a directory")
}

func TestActions_OnS3Server(t *testing.T) {
	server := tests3.Start(t)
	newTry := func(t *testing.T, bucket string) *action.Try {
		server.CreateBucket(t, bucket)
		return actiontest.NewTry(t, actiontest.Fields{"conn": server.ConnURI()})
	}
	t.Run("RoundTripKeepsNamesAndBytes", func(t *testing.T) {
		try := newTry(t, "round")
		names := []string{"a b+c%20&=.csv", "deep/é#?.csv", "empty", "large", "one-part"}
		sizes := []int{5, 9, 0, 17<<20 + 1, 8 << 20}
		contents := map[string]string{}
		for i, name := range names {
			content := make([]byte, sizes[i])
			rand.Read(content)
			contents[name] = string(content)
			writeFiles(t, try, "in/"+name)
			if err := os.WriteFile(try.Path("in/"+name), content, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		// The steps are an upload, a copy within the server, a copy between two connections, and a download.
		for i, step := range [][2]string{
			{"in/**", "s3://round/1"}, {"s3://round/1/**", "s3://round/2/"}, {"s3://round/2/**", "s3://round/3/"}, {"s3://round/3/**", "out"},
		} {
			if i == 2 {
				try.Fields["to_conn"] = server.ConnURI() + "&verify=true"
			}
			try.Fields["to"] = step[1]
			assertEqual(t, len(names), len(mustRunAction(t, Copy(), try, step[0]).(list)))
		}
		for name, expected := range contents {
			if actual := testenv.Must(os.ReadFile(try.Path("out/" + name))); string(actual) != expected {
				t.Errorf("%s has %d bytes that differ from the %d uploaded", name, len(actual), len(expected))
			}
		}
	})
	t.Run("GlobsMatchAsLocally", func(t *testing.T) {
		try := newTry(t, "globs")
		names := []string{"in/a.csv", "in/ab.tsv", "in/.hidden.csv", "in/.git/c.csv", "in/x/d.csv", "in/x/y/e.csv", "in2/f.csv"}
		writeFiles(t, try, names...)
		for _, name := range names {
			server.Put(t, "globs", name, name)
		}
		for glob, expectedCount := range map[string]int{
			"in/*": 2, "in/**": 4, "**/*.csv": 4, "in*/*.csv": 2, "in/a*.{csv,tsv}": 2, "in/*/d.csv": 1,
			"in/.*.csv": 1, "in/.git/*": 1, "in/a.csv": 1, "in/a": 0, "none/*": 0,
		} {
			expected := list{}
			for _, path := range mustRunAction(t, List(), try, glob).(list) {
				expected = append(expected, "s3://globs/"+path.(string))
			}
			assertEqual(t, expectedCount, len(expected))
			assertEqual(t, expected, mustRunAction(t, List(), try, "s3://globs/"+glob))
		}
	})
	t.Run("ListAndDeleteReadEveryPage", func(t *testing.T) {
		try := newTry(t, "pages")
		const objectCount = 1005
		for i := range objectCount {
			server.Put(t, "pages", fmt.Sprint("day/", i), "")
		}
		server.Put(t, "pages", "day2/kept", "")
		assertEqual(t, objectCount, len(mustRunAction(t, List(), try, "s3://pages/day/*").(list)))
		assertEqual(t, objectCount, mustRunAction(t, Delete(), try, "s3://pages/{{}}/**", "day"))
		assertEqual(t, []string{"day2/kept"}, server.ListKeys(t, "pages"))
	})
	t.Run("ErrorsNameCause", func(t *testing.T) {
		try := newTry(t, "errors")
		_, err := runAction(t, List(), try, "s3://missing/*")
		actiontest.AssertError(t, err, "s3://missing/*", "NoSuchBucket")
		try.Fields["conn"] = strings.Replace(server.ConnURI(), tests3.SecretKey, "wrong", 1)
		_, err = runAction(t, List(), try, "s3://errors/*")
		actiontest.AssertError(t, err, "SignatureDoesNotMatch")
		try.Fields["conn"] = "postgres://db/x"
		_, err = runAction(t, List(), try, "s3://errors/*")
		actiontest.AssertError(t, err, "type aws, not postgres")
	})
}

func TestPlanTransfers_RejectsKeyOutsideDestination(t *testing.T) {
	try := actiontest.NewTry(t, actiontest.Fields{"to": "out/"})
	for _, name := range []string{"../a", "a//b", "/a"} {
		_, err := planTransfers(try, "s3://raw/**", []location.Entry{{Path: "s3://raw/" + name, Name: name}})
		actiontest.AssertError(t, err, "s3://raw/"+name, "not a valid local path")
	}
}

func TestCopy_KeepsPermissionsOfLocalFile(t *testing.T) {
	try := actiontest.NewTry(t, actiontest.Fields{"to": "out/"})
	writeFiles(t, try, "private.sh")
	if err := os.Chmod(try.Path("private.sh"), 0o700); err != nil {
		t.Fatal(err)
	}
	mustRunAction(t, Copy(), try, "private.sh")
	assertEqual(t, os.FileMode(0o700), testenv.Must(os.Stat(try.Path("out/private.sh"))).Mode().Perm())
}

func TestCopy_RejectsDestinationThatIsSource(t *testing.T) {
	try := actiontest.NewTry(t, actiontest.Fields{})
	writeFiles(t, try, "in/a.csv")
	if err := os.Symlink("in", try.Path("link")); err != nil {
		t.Fatal(err)
	}
	for _, destination := range []string{"in/", "link/", try.Path("in")} {
		try.Fields["to"] = destination
		_, err := runAction(t, Copy(), try, "in/*.csv")
		actiontest.AssertError(t, err, "nothing was copied", "the same file")
	}
}

func TestCopyAndDelete_RejectLocalDirectory(t *testing.T) {
	try := actiontest.NewTry(t, actiontest.Fields{"to": "out/"})
	writeFiles(t, try, "in/a.csv")
	for _, a := range []*action.Action{Copy(), Delete()} {
		_, err := runAction(t, a, try, "in")
		actiontest.AssertError(t, err, "in is a directory", "write in/**")
	}
	assertEqual(t, 0, mustRunAction(t, Delete(), try, "absent"))
	assertEqual(t, 1, mustRunAction(t, Delete(), try, "in/**"))
	assertEqual(t, 0, mustRunAction(t, Delete(), try, "in/**"))
}
