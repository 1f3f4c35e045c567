// Command dagc checks, compiles and runs .dag pipelines.
//
// Results go to stdout, and progress and logs to stderr. The exit status is 0
// when all is well, 1 when a file has errors or a run or test failed, and 2
// for bad usage.
package main

import (
	"os"

	"dagc/cmd/dagc/cli"
	"dagc/stdlib"
)

func main() { os.Exit(cli.Main(stdlib.Actions())) }
