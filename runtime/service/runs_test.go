package service_test

import (
	"strings"
	"testing"

	"dagc/runtime/auth"
	"dagc/runtime/home"
	"dagc/runtime/service"
)

func TestFindRun_NamesStateDirectoryOnlyToLocalUser(t *testing.T) {
	t.Parallel()
	stateDir := t.TempDir()
	svc := must(service.Open(t.Context(), must(home.At(stateDir))))
	defer svc.Close()
	for address, expected := range map[string]bool{"": true, "192.0.2.1": false} {
		ctx := auth.WithActor(t.Context(), auth.Actor{Name: "ada", Role: auth.Viewer, Address: address})
		for _, runID := range []string{"missing", service.Latest} {
			_, err := svc.FindRun(ctx, "d", runID)
			if err == nil || strings.Contains(err.Error(), stateDir) != expected {
				t.Errorf("address %q: actual error %v, expected the state directory: %v", address, err, expected)
			}
		}
	}
}
