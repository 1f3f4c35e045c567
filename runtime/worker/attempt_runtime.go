package worker

import "dagc/stdlib/action"

// attachRuntime sets try.Runtime if the action uses it.
func (a *attempt) attachRuntime(try *action.Try) {
	server := RestrictRuntime(a.worker.config.Actions, a.workload, false)
	if server == nil {
		return
	}
	a.runtime = newTryRuntime(server, a.workload, a.log.addSecrets)
	initialMasker := *a.masker
	try.Mask = func(text string) string { return initialMasker.Merge(a.runtime.getMasker()).String(text) }
	try.Runtime = a.runtime
}

// mergeRuntimeSecrets adds the secrets that the action obtained to a.masker. It must be called as soon as the action
// has returned, before anything that it returned is masked or searched for secrets.
func (a *attempt) mergeRuntimeSecrets() {
	if a.runtime == nil {
		return
	}
	a.runtime.mu.Lock()
	defer a.runtime.mu.Unlock()
	if len(a.runtime.secrets) > 0 {
		a.masker.AddDerived(a.runtime.secrets...)
		a.result.Rendering = a.render()
	}
}

// recordEffects adds the attempt's effects to its result, whatever the outcome.
func (a *attempt) recordEffects() {
	if a.runtime == nil {
		return
	}
	effects := a.runtime.takeEffects()
	effects.addSecrets(*a.masker)
	a.result.Effects = effects
	if a.result.CacheKey != "" && effects.affectsOtherTasks() {
		a.result.CacheKey = ""
		a.log.writeNotice("the result is not cached, since the cache would not restore the try's XComs, asset events or skips")
	}
}
