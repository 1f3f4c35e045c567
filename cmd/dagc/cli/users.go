package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/auth"
)

func newUsersCommand() *cobra.Command {
	users := tableFormat[auth.User]{"USER,ROLE,CREATED", func(u auth.User) []any { return []any{u.Name, u.Role, formatTime(u.Created)} }}
	return newParentCommand("users", "Manage the users of the API and the web pages",
		users.newListCommand(&cobra.Command{Use: "list", Short: "List the users"}, listUsers),
		newUsersCreateCommand(), newUsersRoleCommand(), newUsersPasswordCommand(), newUsersDeleteCommand(),
		newParentCommand("tokens", "Manage the users' API tokens", newTokensListCommand(), newTokensCreateCommand(), newTokensRevokeCommand()))
}

func listUsers(cmd *cobra.Command, client *rpc.Client, _ []string) ([]auth.User, error) {
	return client.Call(cmd.Context(), rpc.ListUsers, rpc.None{})
}

// newUserCommand returns a command that updates the user named by --username, as in Airflow.
func newUserCommand(verb, short string, run func(cmd *cobra.Command, client *rpc.Client, name string) error) *cobra.Command {
	var name string
	cmd := withWritableClient(&cobra.Command{Use: verb, Short: short, ValidArgsFunction: cobra.NoFileCompletions},
		func(cmd *cobra.Command, client *rpc.Client, _ []string) error { return run(cmd, client, name) })
	cmd.Flags().StringVarP(&name, "username", "u", "", "the user's `NAME`")
	_ = cmd.MarkFlagRequired("username")
	_ = cmd.RegisterFlagCompletionFunc("username", completeFirstArgument(listUsers, func(u auth.User) string { return u.Name }))
	return cmd
}

// addRoleFlag adds --role to cmd, and returns the function that reads it. Airflow's role Op maps to
// operator.
func addRoleFlag(cmd *cobra.Command) func() auth.Role {
	text := cmd.Flags().StringP("role", "r", "", "the `ROLE`: viewer, operator or admin, or none for team roles only")
	_ = cmd.MarkFlagRequired("role")
	setFlagCompletions(cmd, "role", string(auth.Viewer), string(auth.Operator), string(auth.Admin), string(auth.NoRole))
	return func() auth.Role {
		if *text == "Op" {
			return auth.Operator
		}
		return auth.Role(strings.ToLower(*text))
	}
}

// passwordFlags specify a password, as alternatives to stdin and the prompt.
type passwordFlags struct {
	text   string
	random bool
}

func (p *passwordFlags) addFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVarP(&p.text, "password", "p", "", "the `PASSWORD`, which other users of this machine can see; by default it is prompted for, or read from stdin")
	cmd.Flags().BoolVar(&p.random, "use-random-password", false, "generate a password, and print it")
	cmd.MarkFlagsMutuallyExclusive("password", "use-random-password")
	return cmd
}

// storePassword obtains a password and passes it to save. It prints the password if it was generated.
func (p *passwordFlags) storePassword(cmd *cobra.Command, save func(password string) (auth.User, error)) (err error) {
	switch {
	case p.random:
		p.text = rand.Text()
	case p.text == "":
		if p.text, err = readSecret(cmd, "Password"); err != nil {
			return err
		}
		if term.IsTerminal(int(os.Stdin.Fd())) {
			if confirmation, err := readSecret(cmd, "Repeat the password"); confirmation != p.text {
				return cmp.Or(err, errors.New("the passwords differ"))
			}
		}
	}
	user, err := save(p.text)
	if err != nil {
		return err
	}
	cmd.PrintErrf("Stored the password of %s, whose role is %s.\n", user.Name, user.Role)
	if p.random {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), p.text)
	}
	return err
}

func newUsersCreateCommand() *cobra.Command {
	var password passwordFlags
	var getRole func() auth.Role
	cmd := newUserCommand("create", "Add a user", func(cmd *cobra.Command, client *rpc.Client, name string) error {
		return password.storePassword(cmd, func(text string) (auth.User, error) {
			return client.Call(cmd.Context(), rpc.CreateUser, rpc.UserInput{Name: name, Role: getRole(), Password: text})
		})
	})
	getRole = addRoleFlag(cmd)
	for _, name := range []string{"firstname", "lastname", "email"} { // Airflow requires these flags.
		cmd.Flags().StringP(name, name[:1], "", "")
		_ = cmd.Flags().MarkDeprecated(name, "and is not stored")
	}
	return password.addFlags(cmd)
}

func newUsersRoleCommand() *cobra.Command {
	var getRole func() auth.Role
	cmd := newUserCommand("set-role", "Change a user's role, also for their sessions and tokens", func(cmd *cobra.Command, client *rpc.Client, name string) error {
		_, err := client.Call(cmd.Context(), rpc.UpdateUser, rpc.UserInput{Name: name, Role: getRole()})
		return err
	})
	getRole = addRoleFlag(cmd)
	return cmd
}

func newUsersPasswordCommand() *cobra.Command {
	var password passwordFlags
	return password.addFlags(newUserCommand("reset-password", "Give a user a new password, and end their sessions", func(cmd *cobra.Command, client *rpc.Client, name string) error {
		return password.storePassword(cmd, func(text string) (auth.User, error) {
			return client.Call(cmd.Context(), rpc.UpdateUser, rpc.UserInput{Name: name, Password: text})
		})
	}))
}

func newUsersDeleteCommand() *cobra.Command {
	return withYesFlag(newUserCommand("delete", "Delete a user with their sessions and tokens", func(cmd *cobra.Command, client *rpc.Client, name string) error {
		if err := confirmAction(cmd, "Delete the user %s?", name); err != nil {
			return err
		}
		_, err := client.Call(cmd.Context(), rpc.DeleteUser, name)
		return err
	}))
}
