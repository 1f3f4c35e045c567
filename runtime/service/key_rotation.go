package service

import (
	"context"
	"errors"
	"slices"

	"dagc/runtime/errcode"
	"dagc/runtime/home"
	"dagc/runtime/vault"
)

// RotateKey is vault.Vault.RotateKey. It fails with errcode.ErrConflict while a server or a local run uses the store,
// since that process could not read the re-encrypted values. rewriteFiles is called after the rotation, while no server
// can start in the state directory.
func (d Database) RotateKey(ctx context.Context, newKeyText string, rewriteFiles func(home.Home) error) (vault.Rotation, error) {
	errServerRunning := errcode.New(errcode.ErrConflict, "a server is running; stop every server of this store before rotating its key")
	lock, err := d.svc.home.AcquireServerLock()
	if errors.Is(err, home.ErrServerLocked) {
		return vault.Rotation{}, errServerRunning
	} else if err != nil {
		return vault.Rotation{}, err
	}
	defer lock.Release()
	if d.svc.store.IsShared() {
		if _, err := d.svc.store.GetLease(ctx); err == nil {
			return vault.Rotation{}, errServerRunning
		} else if !errors.Is(err, errcode.ErrNotFound) {
			return vault.Rotation{}, err
		}
	}
	owners, err := d.svc.store.ListLocalRunOwners(ctx)
	if err != nil {
		return vault.Rotation{}, err
	}
	if slices.ContainsFunc(owners, d.svc.home.IsLocalOwnerAlive) {
		return vault.Rotation{}, errcode.New(errcode.ErrConflict, "a `dagc run` is in progress; rotate the key after it ends")
	}
	rotation, err := d.svc.vault.RotateKey(ctx, newKeyText)
	if err != nil {
		return rotation, err
	}
	return rotation, rewriteFiles(d.svc.home)
}
