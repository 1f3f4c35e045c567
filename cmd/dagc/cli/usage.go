package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dagc/lang/diag"
	"dagc/spec/ir"
)

// setArgumentValidators makes cmd and its subcommands accept only the arguments that their Use declares.
func setArgumentValidators(cmd *cobra.Command) {
	if cmd.Args == nil {
		cmd.Args = validateArguments
	}
	for _, subcommand := range cmd.Commands() {
		setArgumentValidators(subcommand)
	}
}

// validateArguments checks args against a Use such as "clear DAG [RUN [TASK...]]", up to its first flag. It
// also rejects an empty name or date, which in a script is an unset variable and would mean all dags or the
// current time.
func validateArguments(cmd *cobra.Command, args []string) error {
	synopsis, _, _ := strings.Cut(cmd.Use, " -")
	placeholders := strings.Fields(synopsis)[1:]
	required := slices.DeleteFunc(slices.Clone(placeholders), func(placeholder string) bool { return placeholder[0] == '[' })
	switch signature := strings.Join(placeholders, " "); {
	case len(args) > 0 && cmd.HasSubCommands():
		return newUnknownCommandError(cmd, args[0])
	case len(args) < len(required) || len(args) > len(placeholders) && !strings.Contains(signature, "..."):
		return fmt.Errorf("`%s` takes %s, and was given %s", cmd.CommandPath(), cmp.Or(signature, "only flags"), english.Plural(len(args), "argument", ""))
	}
	for i, arg := range args {
		if placeholder := strings.Trim(placeholders[min(i, len(placeholders)-1)], "[]."); arg == "" && !slices.Contains([]string{"TEXT", "VALUE", "DESCRIPTION"}, placeholder) {
			return fmt.Errorf("argument %d is empty", i+1)
		}
	}
	var err error
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if kind, _ := pflag.UnquoteUsage(flag); flag.Value.String() == "" && slices.Contains([]string{"ID", "DATE", "TIME", "URI", "JSON", "REGEX"}, kind) {
			err = fmt.Errorf("--%s is empty", flag.Name)
		}
	})
	return err
}

func newUnknownCommandError(parent *cobra.Command, name string) error {
	var names []string
	for _, subcommand := range parent.Commands() {
		names = append(names, subcommand.Name())
	}
	hint := ""
	if closest := diag.FindClosest(name, names); closest != "" {
		hint = "; did you mean " + closest + "?"
	}
	return fmt.Errorf("unknown command %q for %q%s", name, parent.CommandPath(), hint)
}

// explainFlagError adds a hint when a negative number was parsed as a flag, or cmd has no --server.
func explainFlagError(cmd *cobra.Command, err error) error {
	if unknownFlag, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if unknownFlag.GetSpecifiedName() == "server" && !cmd.HasSubCommands() {
			return fmt.Errorf("`%s` works only on this machine, so it does not accept --server", cmd.CommandPath())
		}
		if _, parseErr := strconv.ParseFloat(unknownFlag.GetSpecifiedShortnames(), 64); parseErr == nil {
			return fmt.Errorf("-%s is parsed as a flag; put -- before it", unknownFlag.GetSpecifiedShortnames())
		}
	}
	return err
}

// durationValue is a flag value in the duration syntax of .dag files.
type durationValue time.Duration

// addDurationFlag adds a flag to cmd whose default is *target. Zero is rejected if the default is zero,
// since zero then means never.
func addDurationFlag(cmd *cobra.Command, target *time.Duration, name, usage string) {
	cmd.Flags().Var((*durationValue)(target), name, usage)
}

func (d *durationValue) Type() string { return "DURATION" }

func (d *durationValue) String() string {
	if *d == 0 {
		return ""
	}
	return ir.Duration(*d).String()
}

func (d *durationValue) Set(text string) error {
	parsed, err := ir.ParseDuration(text)
	if err == nil && (parsed < 0 || parsed == 0 && *d == 0) {
		return errors.New("the duration must be positive")
	}
	*d = durationValue(parsed)
	return err
}
