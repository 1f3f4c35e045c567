package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/conn"
)

// defaultConnSuffix ends the ids that Airflow's providers use by default, such as aws_default.
const defaultConnSuffix = "_default"

// restrictedServer is a RuntimeServer that rejects the connections and variables that its task may not access.
type restrictedServer struct {
	RuntimeServer
	task                      *ir.Task
	isRemote                  bool
	allowedConns, allowedVars globList
	listNamedConns            func() []string
}

// RestrictRuntime returns workload.Runtime limited to what action.Access allows, or nil if the task's action may make
// no requests. isRemote is set if the requests come from a worker that the scheduler does not trust.
func RestrictRuntime(actions *action.Registry, workload *Workload, isRemote bool) RuntimeServer {
	taskAction := actions.Lookup(workload.Task.Action)
	if taskAction == nil || taskAction.Access == nil || workload.Runtime == nil {
		return nil
	}
	return &restrictedServer{
		RuntimeServer: workload.Runtime, task: workload.Task, isRemote: isRemote,
		allowedConns: compileGlobs(workload.Task, action.AllowConnsKey.Name),
		allowedVars:  compileGlobs(workload.Task, action.AllowVarsKey.Name),
		listNamedConns: sync.OnceValue(func() []string {
			in := (&Worker{config: Config{Actions: actions}}).newInputs(workload)
			if taskAction.Access.ListNamedConns == nil || in.evaluate() != nil {
				return nil
			}
			return taskAction.Access.ListNamedConns(&action.Try{Task: workload.Task, Fields: in.fields, Args: in.env.Args})
		}),
	}
}

// globList matches a name if any of its globs does.
type globList []*regexp.Regexp

// compileGlobs returns the globs in the constant key of task, which may be unset.
func compileGlobs(task *ir.Task, key string) (list globList) {
	var globs []string
	_ = json.Unmarshal(task.Fields[key].Value, &globs) // Any other value allows nothing.
	for _, glob := range globs {
		pattern := strings.NewReplacer(`\\`, `\\`, `\*`, `.*`, `\?`, `.`).Replace(regexp.QuoteMeta(glob))
		list = append(list, regexp.MustCompile(`^`+pattern+`$`))
	}
	return list
}

func (list globList) matchName(name string) bool {
	return slices.ContainsFunc(list, func(glob *regexp.Regexp) bool { return glob.MatchString(name) })
}

func (s *restrictedServer) GetConnection(ctx context.Context, query action.ConnectionQuery) (conn.Connection, error) {
	isTrusted := !s.isRemote || strings.HasSuffix(query.ID, defaultConnSuffix)
	if query.IsNamedByCode && isTrusted || s.allowedConns.matchName(query.ID) ||
		slices.Contains(s.task.Needs.Conns, query.ID) || slices.Contains(s.listNamedConns(), query.ID) {
		return s.RuntimeServer.GetConnection(ctx, query)
	}
	return conn.Connection{}, s.newDenial("connection", query.ID, action.AllowConnsKey.Name)
}

func (s *restrictedServer) mayReadVariable(name string) bool {
	return s.allowedVars.matchName(name) || slices.Contains(s.task.Needs.Vars, name)
}

func (s *restrictedServer) GetVariable(ctx context.Context, name string) (string, error) {
	if !s.mayReadVariable(name) {
		return "", s.newDenial("variable", name, action.AllowVarsKey.Name)
	}
	return s.RuntimeServer.GetVariable(ctx, name)
}

func (s *restrictedServer) ListVariables(ctx context.Context, prefix string) ([]string, error) {
	names, err := s.RuntimeServer.ListVariables(ctx, prefix)
	return slices.DeleteFunc(names, func(name string) bool { return !s.mayReadVariable(name) }), err
}

func (s *restrictedServer) ChangeVariable(ctx context.Context, change VariableChange) (struct{}, error) {
	if !s.allowedVars.matchName(change.Name) {
		return struct{}{}, s.newDenial("variable", change.Name, action.AllowVarsKey.Name)
	}
	return s.RuntimeServer.ChangeVariable(ctx, change)
}

func (s *restrictedServer) newDenial(kind, name, key string) error {
	return fmt.Errorf("the %s %q is %w for `%s`; add it to the task's `%s`", kind, name, action.ErrNotAllowed, s.task.ID, key)
}
