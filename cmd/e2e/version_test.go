package e2e

import (
	"os"
	"strings"
	"testing"

	"dagc/cmd/dagc/cli"
	"dagc/spec/testutil/testenv"
)

// .ci/release names its archives after the changelog's first heading.
func TestVersion_MatchesChangelog(t *testing.T) {
	_, afterMarker, _ := strings.Cut(string(testenv.Must(os.ReadFile("../../CHANGELOG.md"))), "\n## ")
	heading, _, _ := strings.Cut(afterMarker, "\n")
	if cli.Version() != heading {
		t.Errorf("a build from source says %s, and the changelog %s", cli.Version(), heading)
	}
	if archive := "dagc_" + heading + "_"; !strings.Contains(string(testenv.Must(os.ReadFile("../../docs/install.md"))), archive) {
		t.Errorf("docs/install.md names no archive %s…", archive)
	}
}
