package action

import "dagc/spec/ir"

// Access enables the requests of Runtime for an action, which must also declare AllowConnsKey and AllowVarsKey.
//
// A try may read the connections and variables that its expressions reference, those that match these two keys, and
// the connections that ListNamedConns returns. The scheduler enforces this, and not the worker.
type Access struct {
	// ListNamedConns returns the ids of the connections that the try's keys name. It is called in the scheduler, with
	// only Task, Fields and Args set, and must be pure. It may be nil.
	ListNamedConns func(*Try) []string
}

// The keys of an action that sets Action.Access. In their globs, `*` matches any text and `?` one character.
var (
	AllowConnsKey = Key{
		Name: "allow_conns", Type: ir.ListOf(ir.StringType), Form: Constant,
		Doc: "The connections that the task may request besides those that its arguments name, as globs such as `warehouse_*`.",
	}
	AllowVarsKey = Key{
		Name: "allow_vars", Type: ir.ListOf(ir.StringType), Form: Constant,
		Doc: "The variables that the task may read, set and delete while it runs, as globs such as `sales_*`.",
	}
)
