package process

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// lockPool manages the lock files of running tries, named 0, 1, 2… Creating and
// removing a file would be a tenth of a short try's cost, so the files are reused,
// by any dagc that shares the directory.
//
// A file in use contains its try's hash and session id, and a free one is blank.
// A file left by a crash is not blank, and is reused only once its try has no process.
type lockPool struct {
	dir string

	mutex sync.Mutex
	// fileCount is the number of files that this pool has tried so far.
	fileCount int
	// freeIndexes lists those that no try of this pool has locked. The last is the most likely to be free.
	freeIndexes []int
}

// recordSize is enough for a try's hash and a session id.
const recordSize = 64

var blankRecord = bytes.Repeat([]byte(" "), recordSize)

// errLocked is the error of flock for a file that is locked already.
var errLocked error = syscall.EWOULDBLOCK

// fileLock is a lock file that a try has acquired.
type fileLock struct {
	processTag
	index int
	file  *os.File
}

// acquire locks a blank file for the try with tryHash, and leaves it blank.
func (p *lockPool) acquire(tryHash string) (fileLock, error) {
	var skippedIndexes []int
	defer func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.freeIndexes = slices.Insert(p.freeIndexes, 0, skippedIndexes...)
	}()
	for {
		index := p.popIndex()
		path := filepath.Join(p.dir, strconv.Itoa(index))
		file, err := p.lockUnusedFile(path)
		if err == nil {
			return fileLock{p.newTag(tryHash, path), index, file}, nil
		}
		skippedIndexes = append(skippedIndexes, index)
		if !errors.Is(err, errLocked) {
			return fileLock{}, err
		}
	}
}

// popIndex returns the index of the next file to try.
func (p *lockPool) popIndex() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if last := len(p.freeIndexes) - 1; last >= 0 {
		index := p.freeIndexes[last]
		p.freeIndexes = p.freeIndexes[:last]
		return index
	}
	p.fileCount++
	return p.fileCount - 1
}

// lockUnusedFile opens or creates path, locks it and leaves it blank. It returns errLocked if a try uses the file.
func (p *lockPool) lockUnusedFile(path string) (*os.File, error) {
	// O_NONBLOCK has no effect on a regular file, and saves the four calls with which package os would set and clear it.
	const flags = os.O_RDWR | os.O_CREATE | syscall.O_NONBLOCK
	file, err := os.OpenFile(path, flags, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			file, err = os.OpenFile(path, flags, 0o600)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := flockFile(file, syscall.LOCK_EX); err != nil {
		file.Close()
		return nil, err
	}
	if err := p.clearRecord(file); err != nil {
		unlockAndClose(file)
		return nil, err
	}
	return file, nil
}

// clearRecord blanks a file that a crash or a power cut has left, or returns errLocked if its try still has a process.
func (p *lockPool) clearRecord(file *os.File) error {
	record, err := io.ReadAll(io.NewSectionReader(file, 0, recordSize))
	tryHash, _ := parseRecord(record)
	if err != nil || tryHash == "" {
		return err
	}
	// The file is not locked by its try, so only the token can identify a process.
	sessions, _, err := p.newTag(tryHash, "").findSessions()
	if err != nil {
		return err
	}
	if len(sessions) > 0 {
		return errLocked
	}
	p.newTag(tryHash, file.Name()).removeOutput()
	_, err = file.WriteAt(blankRecord, 0)
	return err
}

// flockFile applies a flock operation to file without blocking.
func flockFile(file *os.File, operation int) error {
	if err := syscall.Flock(int(file.Fd()), operation|syscall.LOCK_NB); err != nil {
		return &fs.PathError{Op: "lock", Path: file.Name(), Err: err}
	}
	return nil
}

// unlockAndClose unlocks explicitly, since closing would leave the lock to a daemon that has inherited it.
func unlockAndClose(file *os.File) {
	_ = flockFile(file, syscall.LOCK_UN)
	file.Close()
}

// writeOwner records the try's hash and its session id, which is zero before the fork.
func (l fileLock) writeOwner(session int) error {
	if _, err := l.file.WriteAt([]byte(l.tryHash+" "+strconv.Itoa(session)), 0); err != nil {
		return StateError{err}
	}
	return nil
}

// release returns the lock of a finished try to the pool.
func (p *lockPool) release(lock fileLock) {
	lock.removeOutput()
	_, _ = lock.file.WriteAt(blankRecord, 0) // If this fails, acquire blanks the file.
	unlockAndClose(lock.file)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.freeIndexes = append(p.freeIndexes, lock.index)
}

// listActiveTags returns the tags of the lock files that are not blank.
func (p *lockPool) listActiveTags() (tags []processTag, err error) {
	entries, err := os.ReadDir(p.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != "" || entry.IsDir() {
			continue
		}
		path := filepath.Join(p.dir, entry.Name())
		record, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if tryHash, _ := parseRecord(record); tryHash != "" {
			tags = append(tags, p.newTag(tryHash, path))
		}
	}
	return tags, err
}

func parseRecord(record []byte) (tryHash string, session int) {
	tryHash, sessionText, _ := strings.Cut(string(record), " ")
	session, _ = strconv.Atoi(strings.TrimSpace(sessionText))
	return tryHash, max(session, 0)
}

// readLockState returns the recorded session id, or zero, and whether the try's file is locked.
// A dagc that is still running may have released the file, and another try acquired it.
func (t processTag) readLockState() (session int, isLocked bool, err error) {
	file, err := os.Open(t.lockPath)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil
	} else if err != nil {
		return 0, false, err
	}
	defer file.Close()
	err = flockFile(file, syscall.LOCK_SH)
	isLocked = errors.Is(err, errLocked)
	if err != nil && !isLocked {
		return 0, false, err
	}
	record, err := io.ReadAll(io.LimitReader(file, recordSize))
	if tryHash, session := parseRecord(record); tryHash == t.tryHash {
		return session, isLocked, err
	}
	return 0, false, err
}

// removeFiles deletes the files of a stopped try, unless another try now owns its lock file.
func (t processTag) removeFiles() {
	record, _ := os.ReadFile(t.lockPath)
	if tryHash, _ := parseRecord(record); tryHash != t.tryHash {
		return
	}
	for _, outputIgnored := range []bool{false, true} {
		t.outputIgnored = outputIgnored
		t.removeOutput()
	}
	_ = os.Remove(t.lockPath)
}
