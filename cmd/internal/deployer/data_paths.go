package deployer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"dagc/runtime/errcode"
	"dagc/spec/ir"
	"dagc/stdlib/actions/sql"
)

// relativeContextNames lists the context variables that cannot start an absolute path.
var relativeContextNames = []string{"ds", "ds_nodash", "ts", "dag_id", "run_id", "run_type", "task_id"}

// checkDataPaths rejects the tasks of dags that would write a file inside the bundle. A path that is known only at
// run time is checked by action.Try.ResolveWritablePath.
func (d *Deployer) checkDataPaths(ctx context.Context, dags []*ir.Dag) error {
	var problems []string
	for _, dag := range dags {
		for _, task := range listTasksAndHooks(dag) {
			problem, err := d.findDataPathProblem(ctx, task)
			if err != nil {
				return err
			} else if problem != "" {
				problems = append(problems, fmt.Sprintf("%s: task `%s` of `%s`: %s", task.Meta.Span, task.ID, dag.ID, problem))
			}
		}
	}
	if problems == nil {
		return nil
	}
	return errcode.New(errcode.ErrInvalid, "data would be written inside the bundle, and be lost with it:\n%s", strings.Join(problems, "\n"))
}

func listTasksAndHooks(dag *ir.Dag) []*ir.Task {
	tasks := slices.Concat(dag.Tasks, dag.Hooks.ListAll(), dag.ListWatchers())
	for _, task := range dag.Tasks {
		if hooks := task.Hooks; hooks != nil {
			tasks = append(tasks, slices.Concat(hooks.OnFailure, hooks.OnRetry, hooks.OnSuccess, hooks.OnKill)...)
		}
	}
	return tasks
}

// findDataPathProblem describes the relative path that task writes to, or returns "".
func (d *Deployer) findDataPathProblem(ctx context.Context, task *ir.Task) (string, error) {
	if isRelativePath(task.Fields["save_to"]) {
		return "`save_to` is a relative path; start it with {{ run_dir }} or {{ dag_dir }}", nil
	}
	var name string
	hasConstantConn := json.Unmarshal(task.Fields["conn"].Value, &name) == nil
	if !hasConstantConn || task.Action != "sql" && task.Action != "load" {
		return "", nil
	}
	connection, err := d.Service.Vault().Connections().Get(ctx, name)
	if errors.Is(err, errcode.ErrNotFound) {
		return "", nil
	}
	if path := sql.GetWritablePath(&connection); path != "" && !filepath.IsAbs(path) {
		return fmt.Sprintf("the connection `%s` has the relative SQLite path %s; make it absolute, or add ?mode=ro", name, path), nil
	}
	return "", err
}

// isRelativePath reports whether x is a relative path whatever its run-time inputs are.
func isRelativePath(x ir.Expr) bool {
	var constant string
	if json.Unmarshal(x.Value, &constant) == nil {
		return startsRelativePath(&ast.StringNode{Value: constant})
	}
	tree, err := parser.Parse(x.Code)
	return err == nil && startsRelativePath(tree.Node)
}

func startsRelativePath(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.StringNode:
		return node.Value != "" && !filepath.IsAbs(node.Value) && !strings.Contains(node.Value, "://")
	case *ast.IdentifierNode:
		return slices.Contains(relativeContextNames, node.Value)
	case *ast.BinaryNode:
		return node.Operator == "+" && startsRelativePath(node.Left)
	case *ast.ConditionalNode:
		return startsRelativePath(node.Exp1) || startsRelativePath(node.Exp2)
	case *ast.CallNode: // An interpolated string is a call of text.
		return node.Callee.String() == "text" && len(node.Arguments) > 0 && startsRelativePath(node.Arguments[0])
	}
	return false
}
