package worker

import (
	"maps"
	"slices"

	"dagc/runtime/internal/mask"
	"dagc/spec/ir"
	"dagc/stdlib/conn"
	"dagc/stdlib/value"
)

// maxDerivedSecretBytes bounds the total size of Result.DerivedSecrets.
const maxDerivedSecretBytes = 64 << 10

// ListSecrets returns the secrets that the workload gives to its task.
func (workload *Workload) ListSecrets() []string {
	secrets := slices.AppendSeq(slices.Clone(workload.Secrets), maps.Values(workload.Env.Secrets))
	if workload.Suspension != nil {
		secrets = append(secrets, workload.Suspension.Secrets...)
	}
	if workload.Env.PreviousOutput != nil {
		secrets = append(secrets, value.Secrets(workload.Env.PreviousOutput, workload.Task.Output)...)
	}
	for name, content := range workload.Env.Vars {
		secrets = append(secrets, conn.SensitiveVariable(name, content)...)
	}
	for _, c := range workload.Conns {
		secrets = append(secrets, c.Sensitive()...)
	}
	return secrets
}

// MaskRunSecrets masks the secrets of load.RunMasker in the text of result, and adds those in its output to
// result.Secrets, so that the output is stored encrypted.
func (workload *Workload) MaskRunSecrets(result *Result) {
	if workload.RunMasker.IsEmpty() {
		return
	}
	result.Message = workload.RunMasker.String(result.Message)
	result.LogTail = workload.RunMasker.String(result.LogTail)
	result.Effects.addSecrets(workload.RunMasker)
	result.Choice = slices.Clone(result.Choice)
	for i, id := range result.Choice {
		// The engine's error quotes an id that is not a child.
		if len(ir.ResolveChoice(workload.Task.Group, workload.DownstreamIDs, id)) == 0 {
			result.Choice[i] = workload.RunMasker.String(id)
		}
	}
	secrets := slices.Concat(result.Secrets, workload.RunMasker.FindSecrets(result.Output))
	slices.Sort(secrets)
	result.Secrets = slices.Compact(secrets)
}

// buildLogMasker returns the masker of the task's own secrets and those of its run.
func (in *inputs) buildLogMasker() mask.Masker { return in.masker.Merge(in.workload.RunMasker) }
