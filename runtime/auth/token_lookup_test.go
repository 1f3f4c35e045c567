package auth

import (
	"context"
	"errors"
	"sync"
	"testing"

	"dagc/runtime/errcode"
	"dagc/spec/testutil/testenv"
)

func TestAuthenticateBearer_SeesRevocationDuringConcurrentLookups(t *testing.T) {
	a := newAuth(t)
	if err := a.PresetAdmin(t.Context(), "password"); err != nil {
		t.Fatal(err)
	}
	for range 50 {
		token := testenv.Must(a.CreateToken(t.Context(), InitialAdmin, "script", 0))
		authenticate := func(ctx context.Context) error {
			_, err := a.AuthenticateBearer(ctx, "Bearer "+token.Secret, "127.0.0.1:1")
			return err
		}
		cancelledCtx, cancel := context.WithCancel(t.Context())
		cancel()
		var clients sync.WaitGroup
		for _, ctx := range []context.Context{t.Context(), cancelledCtx, t.Context(), cancelledCtx} {
			clients.Go(func() {
				for range 20 {
					_ = authenticate(ctx)
				}
			})
		}
		if err := authenticate(t.Context()); err != nil {
			t.Errorf("before the revocation: %v", err)
		}
		if err := a.RevokeToken(t.Context(), token.ID); err != nil {
			t.Error(err)
		}
		if err := authenticate(t.Context()); !errors.Is(err, errcode.ErrUnauthenticated) {
			t.Errorf("after the revocation: actual %v, expected ErrUnauthenticated", err)
		}
		clients.Wait()
	}
	if count := len(a.tokens.latest); count != 0 {
		t.Errorf("%d finished queries are still referenced", count)
	}
}
