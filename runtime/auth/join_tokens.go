package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"dagc/runtime/errcode"
	"dagc/runtime/store"
)

// CreateJoinToken returns a new credential for the workers of queue. Only its digest is stored.
func (a *Auth) CreateJoinToken(ctx context.Context, queue string) (secret string, _ error) {
	if queue == "" {
		return "", errcode.New(errcode.ErrInvalid, "the queue name must not be empty")
	}
	id := strings.ToLower(rand.Text()[:8])
	secret = "dagc_join_" + id + "_" + rand.Text()
	record := &store.JoinToken{ID: id, Queue: queue, Hash: hashSecret(secret), Created: time.Now()}
	return secret, WriteAudited(ctx, a.store, CreateJoinToken, &Target{Name: id, Detail: "queue " + queue}, func(tx *store.Tx) error {
		return tx.AddJoinToken(record)
	})
}

// ListJoinTokens returns the records of the join tokens, the oldest first.
func (a *Auth) ListJoinTokens(ctx context.Context) ([]store.JoinToken, error) {
	if err := Authorize(ctx, ReadJoinTokens); err != nil {
		return nil, err
	}
	return a.store.ListJoinTokens(ctx)
}

// RevokeJoinToken deletes the join token id. Its workers finish their running tries, and can claim no more.
func (a *Auth) RevokeJoinToken(ctx context.Context, id string) error {
	err := WriteAudited(ctx, a.store, RevokeJoinToken, &Target{Name: id}, func(tx *store.Tx) error { return tx.DeleteJoinToken(id) })
	if errors.Is(err, errcode.ErrNotFound) {
		return errcode.New(errcode.ErrNotFound, "no join token has that id; `dagc workers tokens list` shows them")
	}
	return err
}
