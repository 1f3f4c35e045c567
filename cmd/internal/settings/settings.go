// Package settings sets the flags of a cobra command from environment variables and from a YAML file.
//
// The command line takes precedence over the environment, and the environment over the file. A value replaces those
// of lower precedence, also for a flag that takes a list.
package settings

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	fileFlag = "config"
	// argumentAnnotation is the key of the command annotation that Enable sets to argumentKey.
	argumentAnnotation = "settings-argument"
	// VariableAnnotation is the key of a flag annotation that names a variable that the command itself reads. If that
	// is set, the file does not set the flag.
	VariableAnnotation = "settings-variable"
)

// Enable adds --config to cmd, and makes Apply set its flags. argumentKey, unless empty, is the setting that replaces
// an omitted positional argument.
func Enable(cmd *cobra.Command, argumentKey string) *cobra.Command {
	cmd.Flags().String(fileFlag, "", "read flags from this YAML `FILE`; a variable such as $DAGC_TASK_USER also sets its flag")
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
	}
	cmd.Annotations[argumentAnnotation] = argumentKey
	return cmd
}

// Apply sets each flag of cmd that the command line omits. It does nothing unless Enable was called for cmd.
func Apply(cmd *cobra.Command) error {
	argumentKey, isEnabled := cmd.Annotations[argumentAnnotation]
	if !isEnabled {
		return nil
	}
	flags := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "help" && flag.Name != fileFlag {
			flags.AddFlag(flag)
		}
	})
	var argument string
	if argumentKey != "" {
		flags.StringVar(&argument, argumentKey, "", "")
	}
	entries, err := readFile(cmp.Or(cmd.Flag(fileFlag).Value.String(), os.Getenv(buildVariableName(fileFlag))), flags)
	if err != nil {
		return err
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		if entry, exists := findEntry(flag, entries); exists && !flag.Changed && err == nil {
			err = entry.setFlag(flag)
		}
	})
	if run := cmd.RunE; argument != "" {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				args = []string{argument}
			}
			return run(cmd, args)
		}
	}
	return err
}

// entry is the value of one flag.
type entry struct {
	// source is the variable, or the file and line, that it came from.
	source string
	values []string
}

// GetValue returns the string flag name of cmd if it is set, and otherwise its environment variable. cmd need not have
// the flag.
func GetValue(cmd *cobra.Command, name string) string {
	if flag := cmd.Flag(name); flag != nil && flag.Changed {
		return flag.Value.String()
	}
	return os.Getenv(buildVariableName(name))
}

func buildVariableName(flagName string) string {
	return "DAGC_" + strings.ToUpper(strings.ReplaceAll(flagName, "-", "_"))
}

// findEntry returns the value of flag in the environment, or else in fileEntries.
func findEntry(flag *pflag.Flag, fileEntries map[string]entry) (_ entry, exists bool) {
	variable := buildVariableName(flag.Name)
	if text := os.Getenv(variable); text != "" {
		return entry{source: "$" + variable, values: splitValues(flag, text)}, true
	}
	for _, ownVariable := range flag.Annotations[VariableAnnotation] {
		if os.Getenv(ownVariable) != "" {
			return entry{}, false
		}
	}
	fileEntry, exists := fileEntries[flag.Name]
	return fileEntry, exists
}

// splitValues returns the lines of text if flag takes a list, and otherwise text.
func splitValues(flag *pflag.Flag, text string) []string {
	if !isList(flag) {
		return []string{text}
	}
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
}

func isList(flag *pflag.Flag) bool {
	_, isSlice := flag.Value.(pflag.SliceValue)
	return isSlice
}

// setFlag sets flag as if the command line gave it once for each value.
func (e entry) setFlag(flag *pflag.Flag) error {
	for _, text := range e.values {
		if flag.Value.Type() == "bool" {
			isTrue, err := strconv.ParseBool(text)
			if err != nil {
				return fmt.Errorf("%s: `%s` is %q; expected true or false", e.source, flag.Name, text)
			}
			if strconv.FormatBool(isTrue) == flag.DefValue {
				continue // It must not conflict with a mutually exclusive flag.
			}
		}
		if err := flag.Value.Set(text); err != nil {
			return fmt.Errorf("%s: `%s` is not a valid %s: %w", e.source, flag.Name, strings.ToLower(flag.Value.Type()), err)
		}
		flag.Changed = true
	}
	return nil
}
