package protocol

import (
	"time"

	"dagc/runtime/internal/mask"
	"dagc/runtime/logs"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/conn"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// Workload is the wire format of a worker.Workload.
type Workload struct {
	Key  logs.Key `json:"key"`
	Task *ir.Task `json:"task"`
	// Dags is the server's dag directory, and Dir the task's working directory within it or in a bundle.
	Dags string `json:"dags"`
	Dir  string `json:"dir"`
	// Link is set if Dir is the target of a symbolic link in Dags.
	Link *DirectoryLink `json:"link,omitempty"`

	Context        eval.Context               `json:"context"`
	Params         taggedValue                `json:"params,omitzero"`
	Each           taggedValue                `json:"each,omitzero"`
	Previous       taggedValue                `json:"previous_output,omitzero"`
	PreviousResult taggedValue                `json:"previous_result,omitzero"`
	Tasks          map[string]upstreamResult  `json:"tasks,omitempty"`
	Vars           map[string]string          `json:"vars,omitempty"`
	Secrets        map[string]string          `json:"secrets,omitempty"`
	Conns          map[string]conn.Connection `json:"conns,omitempty"`
	Masked         []string                   `json:"masked,omitempty"`
	DownstreamIDs  []string                   `json:"children,omitempty"`
	WillRetry      bool                       `json:"will_retry,omitzero"`
	FailedTries    int                        `json:"failed_tries,omitzero"`
	FirstPokeTime  time.Time                  `json:"since,omitzero"`

	Suspension   *worker.Suspension `json:"suspension,omitempty"`
	WaitDeadline time.Time          `json:"wait_deadline,omitzero"`

	// RunSecrets are the secrets of worker.Workload.RunMasker. Only a supervisor gets them.
	RunSecrets []string `json:"run_secrets,omitempty"`

	MaxLogBytes int64 `json:"max_log_bytes,omitzero"`
	LogBytes    int64 `json:"log_bytes,omitzero"`
}

type upstreamResult struct {
	Output taggedValue `json:"output"`
	State  string      `json:"state"`
}

// Pack converts w to its wire format. dagDir is the server's dag directory.
func Pack(w *worker.Workload, dagDir string) *Workload {
	task, env := *w.Task, &w.Env
	task.Hooks = nil
	packed := &Workload{
		Key: w.Key, Task: &task, Dags: dagDir, Dir: w.Dir, Context: env.Context,
		Previous: taggedValue{env.PreviousOutput}, PreviousResult: taggedValue{env.PreviousResult},
		Tasks: make(map[string]upstreamResult, len(env.Tasks)), Vars: env.Vars, Secrets: env.Secrets,
		Conns: w.Conns, Masked: w.Secrets, DownstreamIDs: w.DownstreamIDs, FirstPokeTime: w.FirstPokeTime,
		MaxLogBytes: w.MaxLogBytes, LogBytes: w.LogBytes, WillRetry: w.WillRetry, Suspension: w.Suspension, WaitDeadline: w.WaitDeadline,
		FailedTries: w.FailedTries,
	}
	packed.Context.Params = nil
	if env.Context.Params != nil {
		packed.Params.value = env.Context.Params
	}
	if env.Each != nil {
		packed.Each.value = env.Each
	}
	for id, result := range env.Tasks {
		packed.Tasks[id] = upstreamResult{taggedValue{result.Output}, result.State}
	}
	return packed
}

// Unpack returns the workload that Pack was given, without its callbacks.
func (p *Workload) Unpack() *worker.Workload {
	w := &worker.Workload{
		Key: p.Key, Task: p.Task, Dir: p.Dir, Conns: p.Conns, Secrets: p.Masked, DownstreamIDs: p.DownstreamIDs, FirstPokeTime: p.FirstPokeTime,
		MaxLogBytes: p.MaxLogBytes, LogBytes: p.LogBytes, WillRetry: p.WillRetry, Suspension: p.Suspension, WaitDeadline: p.WaitDeadline,
		FailedTries: p.FailedTries,
		Env: eval.Env{
			Context: p.Context, Vars: p.Vars, Secrets: p.Secrets, PreviousOutput: p.Previous.value,
			Tasks: make(map[string]eval.Result, len(p.Tasks)),
		},
	}
	w.Env.Context.Params, _ = p.Params.value.(map[string]value.Value)
	w.RunMasker = mask.New(p.RunSecrets...)
	w.Env.PreviousResult = p.PreviousResult.value
	w.Env.Each, _ = p.Each.value.([]value.Value)
	for id, result := range p.Tasks {
		w.Env.Tasks[id] = eval.Result{Output: result.Output.value, State: result.State}
	}
	return w
}
