// Command embedding compiles and runs a dag inside a Go program, with an action of its own.
//
//	go run ./examples/embedding examples/embedding/words.pipeline
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	_ "time/tzdata"

	"dagc/compiler"
	"dagc/lang/diag"
	"dagc/runtime/home"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib"
	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// countWords is the action `count_words = "text"`. The compiler checks its
// keys and its output from this declaration, as it does for a built-in one.
var countWords = &action.Action{
	Keys: []action.Key{
		{Name: "count_words", Type: ir.StringType, Doc: "Counts the words of a text."},
		{Name: "min_length", Type: ir.IntType, Default: 1, Doc: "Shorter words do not count."},
	},
	Output: ir.IntType,
	Run: func(_ context.Context, try *action.Try) (value.Value, error) {
		count := 0
		for word := range strings.FieldsSeq(try.Fields["count_words"].(string)) {
			if len([]rune(word)) >= try.Fields["min_length"].(int) {
				count++
			}
		}
		return count, nil
	},
}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: embedding FILE")
		os.Exit(2)
	}
	if err := run(context.Background(), os.Args[1], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, path string, out io.Writer) error {
	actions := stdlib.Actions().With(countWords)
	compiled, err := compiler.Compile([]string{path}, compiler.Options{Actions: actions})
	if err != nil {
		return err
	}
	if compiled.Diagnostics.HasErrors() {
		return errors.Join(diag.WriteText(out, compiled.Diagnostics, false), fmt.Errorf("%s has errors", path))
	}
	state, err := home.Find()
	if err != nil {
		return err
	}
	svc, err := service.Open(ctx, state)
	if err != nil {
		return err
	}
	defer svc.Close()

	program := compiler.Program(compiled.Units...)
	for _, dag := range program.Dags {
		result, err := svc.Run(ctx, service.RunRequest{Dag: dag, Sources: program.Sources, File: path, Actions: actions})
		if err != nil {
			return err
		}
		tasks, err := svc.Tasks(ctx, result, store.InstanceFilter{Outputs: true})
		if err != nil {
			return err
		}
		for _, task := range tasks {
			fmt.Fprintf(out, "%s: %s %s\n", task.ID, task.State, task.Output)
		}
	}
	return nil
}
