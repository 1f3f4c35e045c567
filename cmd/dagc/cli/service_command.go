package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/daglookup"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/errcode"
	"dagc/runtime/home"
	"dagc/runtime/request"
	"dagc/runtime/service"
)

// This file contains the helpers shared by the commands that use the service.

// serviceOpener is service.Open or a function with the same signature.
type serviceOpener func(context.Context, home.Home) (*service.Service, error)

// runWithService opens the state directory with open, calls handle, and closes it.
func runWithService(cmd *cobra.Command, open serviceOpener, handle func(*service.Service) error) error {
	state, err := home.Find()
	if err != nil {
		return err
	}
	secretStore, err := newSecretStore(cmd)
	if err != nil {
		return err
	}
	svc, err := open(cmd.Context(), state)
	if err != nil {
		return err
	}
	if secretStore != nil {
		svc.Vault().SetSecretStore(secretStore)
	}
	return cmp.Or(wrapInvalidRequest(handle(svc)), svc.Close())
}

// runWithReadOnlyService is runWithService for a read-only command.
func runWithReadOnlyService(cmd *cobra.Command, handle func(*service.Service) error) error {
	return runWithService(cmd, service.OpenReadOnly, handle)
}

// serviceHandler is the body of a command that works only on the state directory.
type serviceHandler func(cmd *cobra.Command, svc *service.Service, args []string) error

func withServiceHandler(cmd *cobra.Command, open serviceOpener, run serviceHandler) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return runWithService(cmd, open, func(svc *service.Service) error { return run(cmd, svc, args) })
	}
	return cmd
}

// runWithClient calls handle with a client of the server that findEndpoint returns, or else of the service that open
// returns. That applies changes through the local server if one is running, and otherwise directly to the store.
func runWithClient(cmd *cobra.Command, open serviceOpener, handle func(*rpc.Client) error) error {
	endpoint, err := findEndpoint(cmd)
	if err != nil {
		return err
	} else if endpoint != nil {
		if name := findChangedFlag(cmd, "dags", "local", "define"); name != "" {
			return newUsageError("--%s applies to local files, so it cannot be used with --server or $%s", name, serverVariable)
		}
		return wrapInvalidRequest(handle(rpc.NewRemoteClient(endpoint)))
	}
	return runWithService(cmd, open, func(svc *service.Service) error { return handle(rpc.NewLocalClient(svc)) })
}

// runWithReadOnlyClient is runWithClient for a read-only command.
func runWithReadOnlyClient(cmd *cobra.Command, handle func(*rpc.Client) error) error {
	return runWithClient(cmd, service.OpenReadOnly, handle)
}

// clientHandler is the body of a command that works on the state directory or, with --server, on a server.
type clientHandler func(cmd *cobra.Command, client *rpc.Client, args []string) error

func withClientHandler(cmd *cobra.Command, open serviceOpener, run clientHandler) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return runWithClient(cmd, open, func(client *rpc.Client) error { return run(cmd, client, args) })
	}
	return withServerFlags(cmd)
}

// withReadOnlyClient makes cmd call run, which changes nothing.
func withReadOnlyClient(cmd *cobra.Command, run clientHandler) *cobra.Command {
	return withClientHandler(cmd, service.OpenReadOnly, run)
}

// withWritableClient makes cmd call run, which may change the state.
func withWritableClient(cmd *cobra.Command, run clientHandler) *cobra.Command {
	return withClientHandler(cmd, service.Open, run)
}

// withWritableService makes cmd call run with the service of the state directory.
func withWritableService(cmd *cobra.Command, run serviceHandler) *cobra.Command {
	return withServiceHandler(cmd, service.Open, run)
}

// sendRequest sends a request that has no result, and prints the formatted confirmation on success.
func sendRequest(cmd *cobra.Command, client *rpc.Client, req request.Typed[request.Done], format string, args ...any) error {
	if _, err := request.Do(cmd.Context(), client, "", req); err != nil {
		return err
	}
	cmd.PrintErrf(format+"\n", args...)
	return nil
}

// warnIfNotScheduling prints a warning if queued runs of dagIDs will not start.
func warnIfNotScheduling(cmd *cobra.Command, client *rpc.Client, dagIDs ...string) {
	for _, dagID := range dagIDs {
		if dag, err := client.Call(cmd.Context(), rpc.GetDag, dagID); err == nil && dag.Paused {
			cmd.PrintErrf("%s is paused, so nothing starts until `dagc dags unpause %[1]s`.\n", dagID)
		}
	}
	if client.IsRemote() {
		return
	}
	if activity, err := client.Call(cmd.Context(), rpc.GetActivity, rpc.None{}); err == nil && activity.Now.IsZero() {
		cmd.PrintErrln("No server is running, so nothing starts until `dagc serve`.")
	}
}

// newRunHandler returns the clientHandler of a command whose arguments start with DAG RUN. handle receives
// the remaining arguments.
func newRunHandler(handle func(cmd *cobra.Command, client *rpc.Client, run *service.Run, extraArgs []string) error) clientHandler {
	return func(cmd *cobra.Command, client *rpc.Client, args []string) error {
		run, err := daglookup.FindRun(cmd.Context(), client, args[0], args[1])
		if err != nil {
			return err
		}
		return handle(cmd, client, run, args[2:])
	}
}

// wrapInvalidRequest converts an invalid-request error into a usageError.
func wrapInvalidRequest(err error) error {
	if errors.Is(err, errcode.ErrInvalid) {
		return usageError{err}
	}
	return err
}
