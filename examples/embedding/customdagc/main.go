// Command customdagc is dagc with one more action, `uppercase`. Every command knows
// the action: check, run, test, serve, worker, lsp and the others.
//
//	go build -o dagc ./examples/embedding/customdagc
//	./dagc run greeting.dag
//
// where greeting.dag is
//
//	dag greeting {
//	  @task shout { uppercase = "hello, {{ ds }}" }
//	}
//
// In a cluster, run this binary on the servers and on the workers.
package main

import (
	"context"
	"os"
	"strings"

	"dagc/cmd/dagc/cli"
	"dagc/spec/ir"
	"dagc/stdlib"
	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// uppercase is the action `uppercase = "text"`. The name of its first key is the name of the action.
var uppercase = &action.Action{
	Keys:   []action.Key{{Name: "uppercase", Type: ir.StringType, Doc: "Converts a text to upper case."}},
	Output: ir.StringType,
	Run: func(_ context.Context, try *action.Try) (value.Value, error) {
		return strings.ToUpper(try.Fields["uppercase"].(string)), nil
	},
}

func main() { os.Exit(cli.Main(stdlib.Actions().With(uppercase))) }
