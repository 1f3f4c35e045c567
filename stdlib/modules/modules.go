// Package modules holds the modules that ship in the binary. They are written in
// the language itself: `import "std/slack"` reads slack.dag.
package modules

import "embed"

// FS holds NAME.dag for each module std/NAME.
//
//go:embed *.dag
var FS embed.FS
