package worker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"dagc/runtime/internal/mask"
	"dagc/stdlib/action"
	"dagc/stdlib/conn"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// tryRuntime implements action.Runtime. It forwards requests to a RuntimeServer, tracks the secrets in the
// responses, and collects the attempt's Effects.
type tryRuntime struct {
	server   RuntimeServer
	workload *Workload
	// onSecrets is called with new secrets before the try gets them.
	onSecrets func(secrets []string)

	mu      sync.Mutex
	secrets []string
	masker  mask.Masker
	effects *Effects
	usage   effectUsage
}

func newTryRuntime(server RuntimeServer, workload *Workload, onSecrets func([]string)) *tryRuntime {
	return &tryRuntime{server: server, workload: workload, onSecrets: onSecrets, effects: newEffects()}
}

// takeEffects returns the effects so far. A call that outlives the action does not change them.
func (r *tryRuntime) takeEffects() *Effects {
	r.mu.Lock()
	defer r.mu.Unlock()
	effects := r.effects
	r.effects = newEffects()
	return effects
}

// getMasker returns the masker of the secrets that r has obtained so far.
func (r *tryRuntime) getMasker() mask.Masker {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.masker
}

func (r *tryRuntime) AddSecret(text string) { r.addSecrets([]string{text}) }

func (r *tryRuntime) addSecrets(secrets []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	previousCount := len(r.secrets)
	for _, secret := range secrets {
		if !slices.Contains(r.secrets, secret) {
			r.secrets = append(r.secrets, secret)
		}
	}
	added := r.secrets[previousCount:]
	r.masker = r.masker.With(added...)
	if len(added) > 0 {
		r.onSecrets(added)
	}
}

func (r *tryRuntime) GetConnection(ctx context.Context, query action.ConnectionQuery) (conn.Connection, error) {
	connection, err := r.server.GetConnection(ctx, query)
	r.addSecrets(connection.Sensitive())
	return connection, err
}

func (r *tryRuntime) GetVariable(ctx context.Context, name string) (string, error) {
	text, err := r.server.GetVariable(ctx, name)
	r.addSecrets(conn.SensitiveVariable(name, text))
	return text, err
}

func (r *tryRuntime) ListVariables(ctx context.Context, prefix string) ([]string, error) {
	return r.server.ListVariables(ctx, prefix)
}

func (r *tryRuntime) SetVariable(ctx context.Context, name, text, description string) error {
	r.addSecrets(conn.SensitiveVariable(name, text))
	if size := len(text) + len(description); size > MaxVariableBytes {
		return fmt.Errorf("the variable %q has %d bytes, and the limit is %d MiB", name, size, MaxVariableBytes>>20)
	}
	_, err := r.server.ChangeVariable(ctx, VariableChange{Name: name, Text: text, Description: description})
	return err
}

func (r *tryRuntime) DeleteVariable(ctx context.Context, name string) error {
	_, err := r.server.ChangeVariable(ctx, VariableChange{Name: name, IsDelete: true})
	return err
}

func (r *tryRuntime) ListRuns(ctx context.Context, query action.RunQuery) ([]action.RunInfo, error) {
	return r.server.ListRuns(ctx, query)
}

func (r *tryRuntime) ListInstances(ctx context.Context, query action.InstanceQuery) ([]action.InstanceInfo, error) {
	return r.server.ListInstances(ctx, query)
}

func (r *tryRuntime) ListTasks(ctx context.Context) ([]action.TaskInfo, error) {
	return r.server.ListTasks(ctx, struct{}{})
}

func (r *tryRuntime) TriggerRun(ctx context.Context, request action.TriggerRequest) (string, error) {
	return r.server.TriggerRun(ctx, request)
}

func (r *tryRuntime) Ask(ctx context.Context, question action.Question) (*action.Answer, error) {
	return r.server.Ask(ctx, question)
}

func (r *tryRuntime) GetState(ctx context.Context, key string) (json.RawMessage, error) {
	entry, err := r.server.GetState(ctx, key)
	r.addSecrets(entry.Secrets)
	return entry.Value, err
}

func (r *tryRuntime) ChangeState(ctx context.Context, change action.StateChange) error {
	content, err := value.FromJSON(change.Value)
	if err != nil {
		content = string(change.Value) // It is empty, or has a number that a value cannot represent.
	}
	_, err = r.server.ChangeState(ctx, StateEntry{StateChange: change, Secrets: r.getMasker().FindSecrets(content)})
	return err
}

func (r *tryRuntime) ListAssetEvents(ctx context.Context, query action.AssetEventQuery) ([]eval.Event, error) {
	events, err := r.server.ListAssetEvents(ctx, query)
	r.addSecrets(events.Secrets)
	return events.Items, err
}

func (r *tryRuntime) ListXComs(ctx context.Context, query action.XComQuery) ([]action.XCom, error) {
	stored, err := r.server.ListXComs(ctx, query)
	if err != nil {
		return nil, err
	}
	r.addSecrets(stored.Secrets)
	return r.applyPendingXCom(query, stored.Items), nil
}

// applyPendingXCom returns the stored result of query, updated with what the attempt has set or deleted.
func (r *tryRuntime) applyPendingXCom(query action.XComQuery, stored []action.XCom) []action.XCom {
	r.mu.Lock()
	defer r.mu.Unlock()
	own := &r.workload.Env.Context
	pending, isPending := r.effects.XComs[query.Key]
	isOwnRun := cmp.Or(query.DagID, own.DagID) == own.DagID && cmp.Or(query.RunID, own.RunID) == own.RunID
	if !isPending || !isOwnRun || query.TaskID != own.TaskID || query.MapIndex != nil && *query.MapIndex != own.MapIndex {
		return stored
	}
	xcoms := slices.DeleteFunc(stored, func(x action.XCom) bool { return x.RunID == own.RunID && x.MapIndex == own.MapIndex })
	if pending.JSON == nil {
		return xcoms
	}
	xcoms = slices.DeleteFunc(xcoms, func(x action.XCom) bool { return x.RunID != own.RunID })
	xcoms = append(xcoms, action.XCom{RunID: own.RunID, MapIndex: own.MapIndex, Value: bytes.Clone(pending.JSON)})
	slices.SortFunc(xcoms, func(a, b action.XCom) int { return cmp.Compare(a.MapIndex, b.MapIndex) })
	return xcoms
}

func (r *tryRuntime) SetXCom(key string, data json.RawMessage) error {
	if data == nil {
		data = json.RawMessage("null")
	}
	return r.setEffect(xcomEffect, key, data)
}

func (r *tryRuntime) DeleteXCom(key string) {
	_ = r.setEffect(xcomEffect, key, nil) // A key that is rejected has no XCom.
}

func (r *tryRuntime) SetLink(name, url string) error {
	data, err := json.Marshal(url)
	return errors.Join(err, r.setEffect(linkEffect, name, data))
}

func (r *tryRuntime) AddAssetEvent(uri string, extra json.RawMessage) error {
	return r.setEffect(assetEffect, uri, extra)
}

func (r *tryRuntime) setEffect(kind effectKind, name string, data []byte) error {
	if err := checkEffect(kind, name, data); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	entries := r.effects.groupByKind()[kind]
	previous, isReplaced := entries[name]
	usage := r.usage
	usage.bytes += len(data) - len(previous.JSON)
	if !isReplaced {
		usage.count++
	}
	if err := usage.checkLimits(); err != nil {
		return fmt.Errorf("cannot set the %s %q: %w", kind, name, err)
	}
	r.usage = usage
	entries[name] = EffectValue{JSON: bytes.Clone(data)}
	return nil
}

// SkipDownstream implements action.Runtime. The engine checks the ids.
func (r *tryRuntime) SkipDownstream(taskIDs ...string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.effects.SkippedIDs = append(r.effects.SkippedIDs, taskIDs...)
	return nil
}
