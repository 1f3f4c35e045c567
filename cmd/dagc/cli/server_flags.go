package cli

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/cmd/internal/workerflags"
)

const (
	serverVariable    = "DAGC_SERVER"
	tokenVariable     = "DAGC_TOKEN"
	tokenFileVariable = "DAGC_TOKEN_FILE"
	caVariable        = "DAGC_CA"

	// remoteAnnotation marks a command that has the flags of withServerFlags.
	remoteAnnotation = "dagc.remote"
)

// withServerFlags adds to cmd the flags that findEndpoint reads.
func withServerFlags(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.String("server", "", "use the server at this `URL` instead of the state directory (default $DAGC_SERVER)")
	flags.String("token-file", "", "read the token for --server from this `FILE` (default $DAGC_TOKEN_FILE, or the token in $DAGC_TOKEN)")
	flags.String("ca", "", "also trust the certificates in this PEM `FILE` for --server (default $DAGC_CA)")
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
	}
	cmd.Annotations[remoteAnnotation] = "true"
	return cmd
}

// findEndpoint returns the server that the flags of cmd or the environment specify, or nil if cmd is to use the state
// directory.
func findEndpoint(cmd *cobra.Command) (*rpc.Endpoint, error) {
	if cmd.Annotations[remoteAnnotation] == "" {
		return nil, nil
	}
	serverURLs := getFlagOrVariable(cmd, "server", serverVariable)
	if serverURLs == "" {
		if name := findChangedFlag(cmd, "server", "token-file", "ca"); name != "" {
			return nil, newUsageError("--%s needs the URL of a server, in --server or $%s", name, serverVariable)
		}
		return nil, nil
	}
	firstURL, _, _ := strings.Cut(serverURLs, ",") // Any server of a cluster forwards a request to the leader.
	serverURL, err := rpc.ParseServerURL(firstURL)
	if err != nil {
		return nil, newUsageError("--server: %w", err)
	}
	token, err := readToken(cmd)
	if err != nil {
		return nil, err
	}
	roots, err := workerflags.Roots(getFlagOrVariable(cmd, "ca", caVariable))
	if err != nil {
		return nil, err
	}
	return rpc.NewEndpoint(serverURL, token, roots), nil
}

func getFlagOrVariable(cmd *cobra.Command, flagName, variable string) string {
	if flag := cmd.Flag(flagName); flag.Changed {
		return flag.Value.String()
	}
	return os.Getenv(variable)
}

// findChangedFlag returns the first of names that the command line sets, or "".
func findChangedFlag(cmd *cobra.Command, names ...string) string {
	if index := slices.IndexFunc(names, cmd.Flags().Changed); index >= 0 {
		return names[index]
	}
	return ""
}

func readToken(cmd *cobra.Command) (string, error) {
	text := os.Getenv(tokenVariable)
	path := getFlagOrVariable(cmd, "token-file", tokenFileVariable)
	if path != "" {
		data, err := os.ReadFile(path)
		if err != nil {
			return "", newUsageError("--token-file: %w", err)
		}
		text = string(data)
	}
	token := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if token == "" && path == "" {
		return "", newUsageError("--server and $%s need a token: set %s or --token-file to one that `dagc users tokens create` prints",
			serverVariable, tokenVariable)
	}
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return "", newUsageError("%s must contain one token and nothing else, as ASCII or UTF-8 text", cmp.Or(path, "$"+tokenVariable))
	}
	return token, nil
}

// rejectServerVariable rejects $DAGC_SERVER for a command that maintains a server's state and has no --server, since
// it would act on other state than the commands around it.
func rejectServerVariable(cmd *cobra.Command) error {
	topLevel := cmd
	for topLevel.HasParent() && topLevel.Parent().HasParent() {
		topLevel = topLevel.Parent()
	}
	isMaintenance := slices.Contains([]string{"db", "secrets", "stop"}, topLevel.Name())
	if !isMaintenance || cmd.HasSubCommands() || cmd.Annotations[remoteAnnotation] != "" || os.Getenv(serverVariable) == "" {
		return nil
	}
	return newUsageError("`%s` cannot use the server in $%s; unset it to use the local state directory", cmd.CommandPath(), serverVariable)
}
