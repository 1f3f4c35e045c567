package process

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// processTag identifies the processes and files of one try.
type processTag struct {
	// tryHash identifies the try in its lock file, and token in the environment of its processes.
	tryHash, token string
	// lockPath is empty if the try has no lock file.
	lockPath string
	// outputIgnored is true if nothing reads the try's output file.
	outputIgnored bool
}

// hashID returns a hash of id that is safe in a file name.
func hashID(id string) string {
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:16])
}

// newTag returns the tag of a try. Another state directory may have a try with the same
// hash, and this one may have several paths, so the token includes the directory's inode.
func (p *lockPool) newTag(tryHash, lockPath string) processTag {
	var dirStat syscall.Stat_t
	_ = syscall.Stat(p.dir, &dirStat) // If the directory is missing, no try has started.
	token := hashID(fmt.Sprint(dirStat.Dev, dirStat.Ino, tryHash))
	return processTag{tryHash: tryHash, token: token, lockPath: lockPath}
}

// outputPath is unique to the try, so that a daemon of an earlier try cannot write to it.
// An ignored output reuses one path, which the kernel looks up faster.
func (t processTag) outputPath() string {
	if t.outputIgnored {
		return t.lockPath + ".out"
	}
	return t.lockPath + "." + t.tryHash + ".out"
}

// symlinkPath returns the path for a symlink to the lock directory, which is
// needed if the directory's own path would require quotes in a shell.
func (t processTag) symlinkPath() (path string, isNeeded bool) {
	if !strings.ContainsAny(t.lockPath, " \t\n*?[") {
		return "", false
	}
	return filepath.Join(os.TempDir(), "dagc-"+t.token), true
}

// exposeOutputPath returns the value of $DAGC_OUTPUT, which scripts use without
// quotes. It creates the symlink if one is needed.
func (t processTag) exposeOutputPath() string {
	symlink, isNeeded := t.symlinkPath()
	if !isNeeded || os.Symlink(filepath.Dir(t.lockPath), symlink) != nil {
		return t.outputPath()
	}
	return filepath.Join(symlink, filepath.Base(t.outputPath()))
}

func (t processTag) removeOutput() {
	_ = os.Remove(t.outputPath()) // Most programs do not write it.
	if symlink, isNeeded := t.symlinkPath(); isNeeded {
		_ = os.Remove(symlink)
	}
}
