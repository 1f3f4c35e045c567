package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/runtime/vault"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/conn"
	"dagc/stdlib/value"
)

// runtimeServer is the worker.RuntimeServer of one attempt, before worker.RestrictRuntime. It runs outside the loop
// goroutine, so it reads only immutable data, the vault, and what is committed to the store.
type runtimeServer struct {
	cfg  *Config
	plan *engine.Plan
	work *Work
	// These identify the attempt's run, as in store.Run.
	dagID, runID, origin string
}

func (s *Scheduler) newRuntimeServer(r *run, work *Work) worker.RuntimeServer {
	return &runtimeServer{
		cfg: &s.cfg, plan: r.plan(), work: work, dagID: r.Record.DagID, runID: r.Record.RunID, origin: r.Record.Origin,
	}
}

func (s *runtimeServer) GetConnection(ctx context.Context, query action.ConnectionQuery) (conn.Connection, error) {
	values, err := s.cfg.Vault.Lookup(auth.WithDag(ctx, s.dagID), ir.Needs{Conns: []string{query.ID}})
	connection, exists := values.Conns[query.ID]
	if err == nil && !exists {
		err = fmt.Errorf("the connection %q was %w", query.ID, action.ErrNotFound)
	}
	return connection, convertDenial(err)
}

func (s *runtimeServer) GetVariable(ctx context.Context, name string) (string, error) {
	values, err := s.cfg.Vault.Lookup(auth.WithDag(ctx, s.dagID), ir.Needs{Vars: []string{name}})
	text, exists := values.Vars[name]
	if err == nil && !exists {
		err = fmt.Errorf("the variable %q was %w", name, action.ErrNotFound)
	}
	return text, convertDenial(err)
}

// withTaskActor returns a context whose changes to the vault are audited as those of the attempt's instance.
func (s *runtimeServer) withTaskActor(ctx context.Context) context.Context {
	name := s.dagID + "/" + s.runID + "/" + s.work.Attempt.String()
	return auth.WithActor(ctx, auth.Actor{Name: name, Role: auth.Operator, Via: auth.Task})
}

func (s *runtimeServer) ListVariables(ctx context.Context, prefix string) ([]string, error) {
	access, err := s.cfg.Policy.GetDagAccess(ctx, s.cfg.Store, s.dagID)
	if err != nil {
		return nil, err
	}
	names, err := s.cfg.Vault.ListVariableNames(s.withTaskActor(ctx))
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, prefix) || access.AuthorizeNames(auth.VariableResource, name) != nil
	}), err
}

func (s *runtimeServer) ChangeVariable(ctx context.Context, change worker.VariableChange) (struct{}, error) {
	access, err := s.cfg.Policy.GetDagAccess(ctx, s.cfg.Store, s.dagID)
	if err := cmp.Or(err, access.AuthorizeOwned(auth.VariableResource, change.Name)); err != nil {
		return struct{}{}, convertDenial(err)
	}
	var variable *vault.Variable
	if !change.IsDelete {
		variable = &vault.Variable{Value: change.Text, Description: change.Description}
	}
	return struct{}{}, s.cfg.Vault.ChangeVariable(s.withTaskActor(ctx), change.Name, variable)
}

func (s *runtimeServer) ListTasks(context.Context, struct{}) ([]action.TaskInfo, error) {
	var tasks []action.TaskInfo
	for _, task := range s.plan.Dag().Tasks {
		mapping, _ := s.plan.Mapping(task.ID)
		info := action.TaskInfo{
			ID: task.ID, Group: task.Group, Action: task.Action, Role: task.Role, Upstream: task.Upstream, MappedBy: mapping.ID,
		}
		if task.Action == s.work.Task.Action {
			info.Constants = collectConstantStrings(task.Fields)
		}
		tasks = append(tasks, info)
	}
	return tasks, nil
}

func collectConstantStrings(fields map[string]ir.Expr) map[string]string {
	constants := map[string]string{}
	for key, expr := range fields {
		var text *string
		if json.Unmarshal(expr.Value, &text) == nil && text != nil {
			constants[key] = *text
		}
	}
	return constants
}

func (s *runtimeServer) TriggerRun(ctx context.Context, request action.TriggerRequest) (string, error) {
	if s.work.CrossDag == nil {
		return "", errors.New("cannot trigger a dag without a scheduler")
	}
	newRun := action.NewRun{Dag: request.DagID, RunID: request.RunID, Date: request.LogicalDate}
	if len(request.Params) > 0 {
		params, err := value.FromJSON(request.Params)
		var isObject bool
		if newRun.Params, isObject = params.(map[string]value.Value); err != nil || !isObject && params != nil {
			return "", fmt.Errorf("the params of a run of `%s` must be a JSON object", request.DagID)
		}
	}
	return s.work.CrossDag.Trigger(ctx, newRun)
}

func (s *runtimeServer) Ask(ctx context.Context, question action.Question) (*action.Answer, error) {
	if s.work.CrossDag == nil {
		return nil, errors.New("cannot ask for approval without a scheduler")
	}
	return s.work.CrossDag.Ask(ctx, question)
}

func (s *runtimeServer) buildOwnRunFilter() store.RunFilter {
	return store.RunFilter{DagID: s.dagID, Origin: s.origin, Served: s.origin == ""}
}

// buildRunFilter matches the runs of dagID that the attempt may see. A served run sees no local run, and a local run
// sees only those runs of its own dag that were started from the same file.
func (s *runtimeServer) buildRunFilter(ctx context.Context, dagID string) (store.RunFilter, error) {
	if dagID == "" || dagID == s.dagID {
		return s.buildOwnRunFilter(), nil
	}
	return store.RunFilter{DagID: dagID, Served: s.origin == ""}, s.cfg.AuthorizeCrossDag(ctx, s.dagID, dagID)
}
