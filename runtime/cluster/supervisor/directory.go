package supervisor

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"dagc/runtime/home"
)

// The subdirectories of a directory.
const (
	// claimsDir has a symbolic link for each attempt that a supervisor has begun, to the name of its home.Owner.
	claimsDir = "claims"
	// templatesDir has such a link for each supervisor, of which its claims are hard links.
	templatesDir = "claim-templates"
	// resultsDir has a storedResult for each attempt that ended while no server responded.
	resultsDir = "results"
	// spoolDir has each log that no server accepted in time, if the store keeps logs in the database.
	spoolDir = "spool"
	// socketsDir has the socket of each server.
	socketsDir = "api"
	// serversDir and supervisorsDir have the file of each registration.
	serversDir     = "servers"
	supervisorsDir = "supervisors"
)

// directory contains the files that the servers and the supervisors of a state directory share. Its layout is an
// interface between versions of dagc.
type directory struct{ home home.Home }

func newDirectory(state home.Home) directory {
	state.Database = "" // Its owners are all on this machine.
	return directory{state}
}

func (d directory) getPath(names ...string) string {
	return d.home.Path("supervisor", filepath.Join(names...))
}

// listNames returns the names in subdirectory, or none if it is missing.
func (d directory) listNames(subdirectory string) (names []string) {
	entries, _ := os.ReadDir(d.getPath(subdirectory))
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names
}

// create creates the directory if necessary, and returns its random id.
func (d directory) create() (id string, err error) {
	for _, name := range []string{claimsDir, templatesDir, resultsDir, spoolDir, socketsDir, serversDir, supervisorsDir, "id"} {
		if err := os.MkdirAll(d.getPath(name), 0o700); err != nil {
			return "", err
		}
	}
	// The id is the name of a file, so that a crash cannot leave a part of it.
	if ids := d.listNames("id"); len(ids) > 0 {
		return ids[0], nil
	}
	id = rand.Text()
	return id, os.WriteFile(d.getPath("id", id), nil, 0o600)
}

// createClaimTemplate creates the symbolic link that the claims of owner share.
func (d directory) createClaimTemplate(owner string) error {
	return os.Symlink(owner, d.getPath(templatesDir, owner))
}

// claimAttempt records that owner runs attempt. It returns fs.ErrExist if a supervisor has claimed it before.
func (d directory) claimAttempt(attempt, owner string) error {
	// A hard link allocates no inode, which would be a tenth of the supervisor's CPU time for a short try.
	path := d.getPath(claimsDir, attempt)
	if os.Link(d.getPath(templatesDir, owner), path) == nil {
		return nil
	}
	return os.Symlink(owner, path) // macOS and some file systems cannot link to a symbolic link.
}

// isClaimedBy reports whether the supervisor with the process id pid has claimed attempt.
func (d directory) isClaimedBy(attempt string, pid int) bool {
	owner, _ := os.Readlink(d.getPath(claimsDir, attempt))
	return strings.HasPrefix(owner, strconv.Itoa(pid)+"-")
}

// hasClaims reports whether the supervisor with the process id pid has a claim.
func (d directory) hasClaims(pid int) bool {
	return slices.ContainsFunc(d.listNames(claimsDir), func(attempt string) bool { return d.isClaimedBy(attempt, pid) })
}

// State is what the files of a state directory show of an attempt whose result is not recorded.
type State int

const (
	// Unclaimed means that no supervisor has begun the attempt since the machine started.
	Unclaimed State = iota
	// Active means that the attempt runs, or that its result waits for delivery.
	Active
	// Orphaned means that its supervisor has exited without a result.
	Orphaned
)

func (d directory) getState(attempt string) State {
	owner, claimErr := os.Readlink(d.getPath(claimsDir, attempt))
	// A supervisor stores its results before it exits, so the owner is checked first.
	if claimErr == nil && d.home.IsOwnerAlive(owner) {
		return Active
	}
	if _, err := os.Stat(d.getPath(resultsDir, attempt)); !errors.Is(err, fs.ErrNotExist) {
		return Active
	}
	if errors.Is(claimErr, fs.ErrNotExist) {
		return Unclaimed
	}
	return Orphaned
}

// removeAttempt deletes the files of an attempt. Its end must be recorded, or the next server would start it again.
func (d directory) removeAttempt(attempt string, hasSpool, hasResult bool) {
	_ = os.Remove(d.getPath(claimsDir, attempt)) // Leftover files are harmless.
	if hasSpool {
		_ = os.Remove(d.getSpool().Path(getSpoolKey(attempt)))
	}
	if hasResult {
		_ = os.Remove(d.getPath(resultsDir, attempt))
	}
}
