package supervisor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"dagc/runtime/home"
)

const (
	// stopCheckInterval is how often a process reads its registration.
	stopCheckInterval = 500 * time.Millisecond
	exitCheckInterval = 20 * time.Millisecond
)

// registration makes a process known to StopAll. It is an empty file, and a size above zero requests a stop. Unlike a
// signal, that cannot reach an unrelated process with the same id.
type registration struct {
	owner *home.Owner
	path  string
}

func (d directory) register(subdirectory string) (*registration, error) {
	owner, err := d.home.NewOwner()
	if err != nil {
		return nil, err
	}
	r := &registration{owner, d.getPath(subdirectory, owner.Name)}
	if err := os.WriteFile(r.path, nil, 0o600); err != nil {
		return nil, errors.Join(err, owner.Release())
	}
	return r, nil
}

func (r *registration) release() {
	// listProcesses removes leftover files, and the lock is released when the process exits.
	_ = os.Remove(r.path)
	_ = r.owner.Release()
}

var (
	errStopRequested = errors.New("dagc was stopped while the try ran")
	errStateRemoved  = errors.New("the state directory was removed while the try ran")
)

// waitForStop returns errStopRequested, errStateRemoved, or nil once ctx is done.
func (r *registration) waitForStop(ctx context.Context) error {
	for ticks := time.Tick(stopCheckInterval); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		info, err := os.Stat(r.path)
		if errors.Is(err, fs.ErrNotExist) {
			return errStateRemoved
		} else if err == nil && info.Size() > 0 {
			return errStopRequested
		}
	}
}

// listProcesses returns the owners that are registered in subdirectory and alive, and removes the files of the others.
func (d directory) listProcesses(subdirectory string) (owners []string) {
	for _, owner := range d.listNames(subdirectory) {
		if d.home.IsOwnerAlive(owner) {
			owners = append(owners, owner)
		} else {
			home.RemoveSocket(d.getPath(socketsDir, owner))
			_ = os.Remove(d.getPath(templatesDir, owner)) // A leftover file is harmless.
			_ = os.Remove(d.getPath(subdirectory, owner))
		}
	}
	return owners
}

// stopProcesses stops the processes that are registered in subdirectory, and returns their number once they are gone.
func (d directory) stopProcesses(ctx context.Context, subdirectory string) (int, error) {
	owners := d.listProcesses(subdirectory)
	for _, owner := range owners {
		// Unlike a write, this needs no space on the disk.
		if err := os.Truncate(d.getPath(subdirectory, owner), 1); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0, err
		}
	}
	for _, owner := range owners {
		for d.home.IsOwnerAlive(owner) {
			select {
			case <-ctx.Done():
				return 0, ctx.Err()
			case <-time.After(exitCheckInterval):
			}
		}
	}
	return len(owners), nil
}

// StopAll stops the servers of a state directory, and then its supervisors with their tries. It returns the number of
// processes that it has stopped.
func StopAll(ctx context.Context, state home.Home) (processCount int, err error) {
	d := newDirectory(state)
	serverCount, err := d.stopProcesses(ctx, serversDir)
	if err != nil {
		return 0, err
	}
	supervisorCount, err := d.stopProcesses(ctx, supervisorsDir)
	return serverCount + supervisorCount, err
}
