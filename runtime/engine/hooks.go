package engine

import "dagc/spec/ir"

// hookInvocation contains the fields of an instance that is a hook.
type hookInvocation struct {
	key  Key
	task *ir.Task
	// owner is nil for a dag's hook.
	owner *instance
}

func (i *instance) isKillHook() bool {
	hook := i.getExtra().hook
	return hook != nil && hook.key.Hook.Kind() == OnKill
}

// fireTaskHooks schedules the hooks of kind for the latest try of owner.
func (r *Run) fireTaskHooks(owner *instance, kind HookKind, message string) {
	r.scheduleTaskHooks(owner, kind, message, false)
}

func (r *Run) scheduleTaskHooks(owner *instance, kind HookKind, message string, isResumable bool) {
	t := r.getDefinition(owner)
	if t.Hooks == nil {
		return
	}
	key := r.getKey(owner)
	var failure *Failure
	if kind != OnSuccess {
		failure = &Failure{key.Task, key.Index, int(owner.try), message, isResumable, owner.getExtra().FailureDetails}
	}
	for _, hook := range r.plan.getHooks(t, kind) {
		key.Hook = newHook(kind, int(owner.try), hook.ID)
		r.scheduleHook(&hookInvocation{key, hook, owner}, failure)
	}
}

// fireDagHooks schedules the dag's hooks for this round.
func (r *Run) fireDagHooks(kind HookKind, failure *Failure) {
	for _, hook := range r.plan.getHooks(nil, kind) {
		r.scheduleHook(&hookInvocation{key: Key{Index: Unmapped, Hook: newHook(kind, r.status.Round, hook.ID)}, task: hook}, failure)
	}
}

// scheduleHook sets hook to Scheduled. A failed expansion has no try, so after a clear its hook may fire
// under the same key, in which case it runs again.
func (r *Run) scheduleHook(hook *hookInvocation, failure *Failure) {
	i := r.hookByKey[hook.key]
	if i == nil {
		i = r.addHook(hook)
	} else if !i.state.IsTerminal() {
		return
	}
	i.extra.Detail = Detail{Failure: failure}
	r.transitionState(i, Scheduled, "")
}

func (r *Run) addHook(hook *hookInvocation) *instance {
	i := &instance{state: Removed, extra: &instanceExtra{hook: hook}}
	r.hooks = append(r.hooks, i)
	r.hookByKey = setMapEntry(r.hookByKey, hook.key, i)
	return i
}
