package scheduler

import (
	"context"
	"slices"

	"dagc/runtime/engine"
	"dagc/runtime/internal/mask"
	"dagc/runtime/worker"
	"dagc/spec/ir"
)

const (
	// minRunSecretBytes is the minimum length of a secret that is masked for tasks that were not given it. A shorter
	// one would match unrelated text throughout the run.
	minRunSecretBytes = 4
	// maxRunSecrets bounds the cost of each log write in a run whose mapped tasks output many secrets.
	maxRunSecrets = 1000
)

// runSecrets is the set of secrets that any task of a run is given or outputs. A task can print one that it was not
// given, for example from a file that another task wrote.
type runSecrets struct {
	masker   mask.Masker
	texts    map[string]bool
	isLoaded bool
}

func (rs *runSecrets) add(secrets []string) {
	var added []string
	for _, secret := range secrets {
		if len(secret) < minRunSecretBytes || rs.texts[secret] || len(rs.texts) >= maxRunSecrets {
			continue
		}
		if rs.texts == nil {
			rs.texts = map[string]bool{}
		}
		rs.texts[secret] = true
		added = append(added, secret)
	}
	rs.masker = rs.masker.With(added...)
}

// updateRunMasker adds the secrets of w, which may have been rotated since r started, to those of r, and returns the
// masker of them all.
func (s *Scheduler) updateRunMasker(ctx context.Context, r *run, w *worker.Workload) mask.Masker {
	if !r.secrets.isLoaded {
		r.secrets.isLoaded = true
		s.loadRunSecrets(ctx, r)
	}
	r.secrets.add(w.ListSecrets())
	return r.secrets.masker
}

// loadRunSecrets adds the vault entries that the dag names, and the stored secret outputs of a restored run. It skips
// an entry that cannot be read, which fails only the tasks that need it.
func (s *Scheduler) loadRunSecrets(ctx context.Context, r *run) {
	dag := r.plan().Dag()
	for _, needs := range listVaultEntries(dag) {
		if values, err := s.cfg.Vault.Lookup(r.RunContext.newLookupContext(ctx), needs); err == nil {
			entry := worker.Workload{Conns: values.Conns}
			entry.Env.Vars = values.Vars
			entry.Env.Secrets = values.Secrets
			r.secrets.add(entry.ListSecrets())
		}
	}
	for _, upstream := range r.UpstreamResults {
		r.secrets.add(upstream.Secrets)
	}
	for _, task := range dag.Tasks {
		if r.outputs.isPartial && task.Output != nil && task.Output.Contains(ir.KindSecret) {
			if input, err := s.loadInput(ctx, r, task.ID, "", engine.Unmapped); err == nil {
				r.secrets.add(input.Secrets)
			}
		}
	}
}

// listVaultEntries returns one ir.Needs for each distinct variable, secret and connection that dag names.
func listVaultEntries(dag *ir.Dag) (entries []ir.Needs) {
	var vars, secrets, conns []string
	collect := func(needs ir.Needs) {
		vars = append(vars, needs.Vars...)
		secrets = append(secrets, needs.Secrets...)
		conns = append(conns, needs.Conns...)
	}
	for _, task := range slices.Concat(dag.Tasks, dag.Hooks.ListAll()) {
		collect(task.Needs)
		if task.Map != nil {
			collect(task.Map.Needs)
		}
		if hooks := task.Hooks; hooks != nil {
			for _, hook := range slices.Concat(hooks.OnFailure, hooks.OnRetry, hooks.OnSuccess, hooks.OnKill) {
				collect(hook.Needs)
			}
		}
	}
	for _, name := range sortDistinct(secrets) {
		entries = append(entries, ir.Needs{Secrets: []string{name}})
	}
	for _, name := range sortDistinct(conns) {
		entries = append(entries, ir.Needs{Conns: []string{name}})
	}
	for _, name := range sortDistinct(vars) {
		entries = append(entries, ir.Needs{Vars: []string{name}})
	}
	return entries
}

func sortDistinct(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
