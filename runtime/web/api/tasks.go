package api

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"dagc/spec/ir"
)

type taskResponse struct {
	TaskID            string     `json:"task_id"`
	Name              string     `json:"task_display_name"`
	Owner             *string    `json:"owner"`
	StartDate         *time.Time `json:"start_date"`
	EndDate           *time.Time `json:"end_date"`
	TriggerRule       string     `json:"trigger_rule"`
	DependsOnPast     bool       `json:"depends_on_past"`
	WaitForDownstream bool       `json:"wait_for_downstream"`
	Retries           int        `json:"retries"`
	Queue             string     `json:"queue"`
	Pool              string     `json:"pool"`
	PoolSlots         int        `json:"pool_slots"`
	Timeout           *timeDelta `json:"execution_timeout"`
	RetryDelay        *timeDelta `json:"retry_delay"`
	Backoff           any        `json:"retry_exponential_backoff" doc:"2 or 0. A boolean for the Python clients before 3.2."`
	RetryWhen         *string    `json:"retry_when,omitempty"`
	Priority          int        `json:"priority_weight"`
	WeightRule        string     `json:"weight_rule"`
	Color             alwaysNull `json:"ui_color"`
	TextColor         alwaysNull `json:"ui_fgcolor"`
	Fields            []string   `json:"template_fields"`
	Downstream        []string   `json:"downstream_task_ids"`
	Doc               *string    `json:"doc_md"`
	Action            *string    `json:"operator_name" doc:"The task's action."`
	Params            rawObject  `json:"params"`
	Class             alwaysNull `json:"class_ref"`
	Mapped            bool       `json:"is_mapped"`
	Links             []string   `json:"extra_links"`
}

type timeDelta struct {
	Type         string `json:"__type"`
	Days         int64  `json:"days"`
	Seconds      int64  `json:"seconds"`
	Microseconds int64  `json:"microseconds"`
}

func describeDuration(duration ir.Duration) *timeDelta {
	const day = 24 * time.Hour
	d := time.Duration(duration)
	if d == 0 {
		return nil
	}
	return &timeDelta{"TimeDelta", int64(d / day), int64(d % day / time.Second), (d % time.Second).Microseconds()}
}

// UserAgent identifies the client's program.
type UserAgent struct {
	Agent string `header:"User-Agent" hidden:"true"`
}

// airflow31Client matches the Python clients of Airflow 3.0 and 3.1. They reject a retry_exponential_backoff that is
// not a boolean, and later clients reject one that is not a number.
var airflow31Client = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^OpenAPI-Generator/3\.[01]\.`)
})

// describeBackoff returns the factor by which the retry delay grows, or zero if it is constant.
func (u UserAgent) describeBackoff(isExponential bool) any {
	if airflow31Client().MatchString(u.Agent) {
		return isExponential
	}
	return 2 * toBit(isExponential)
}

// describeTasks returns tasks, which are tasks of d.
func (u UserAgent) describeTasks(d *ir.Dag, tasks []*ir.Task) []taskResponse {
	downstream := map[string][]string{}
	for _, t := range d.Tasks {
		for _, parent := range t.Upstream {
			downstream[parent] = append(downstream[parent], t.ID)
		}
	}
	return mapSlice(tasks, func(t *ir.Task) taskResponse {
		return taskResponse{
			TaskID: t.ID, Name: t.ID, Owner: nilIfZero(cmp.Or(t.Owner, d.Owner)), StartDate: toNullableUTC(d.Schedule.StartDate), EndDate: toNullableUTC(d.Schedule.EndDate),
			TriggerRule: string(t.TriggerRule), DependsOnPast: t.DependsOnPast, Retries: t.Retry.Count, Queue: getQueue(t),
			Pool: getPool(t), PoolSlots: t.PoolSlots, Timeout: describeDuration(t.Timeout), RetryDelay: describeDuration(t.Retry.Delay),
			RetryWhen: describeCondition(t.Retry.When),
			Backoff:   u.describeBackoff(t.Retry.Exponential), Priority: t.PriorityWeight, WeightRule: "downstream", Fields: append([]string{}, slices.Sorted(maps.Keys(t.Fields))...),
			Downstream: append([]string{}, downstream[t.ID]...), Doc: nilIfZero(t.Meta.Doc), Action: nilIfZero(t.Action), Mapped: t.Map != nil, Links: []string{},
		}
	})
}

type taskCollectionResponse struct {
	Tasks []taskResponse `json:"tasks"`
	Total
}

func (a definitionHandlers) listTasks(ctx context.Context, in *struct {
	DagPath
	UserAgent
	OrderBy string `query:"order_by" enum:"task_id,-task_id"`
}) (taskCollectionResponse, error) {
	dag, err := a.getNumberedDefinition(ctx, in.DagID, 0)
	if err != nil {
		return taskCollectionResponse{}, err
	}
	tasks := in.describeTasks(dag, dag.Tasks)
	if strings.HasPrefix(in.OrderBy, "-") {
		slices.Reverse(tasks)
	}
	return taskCollectionResponse{tasks, Total{len(tasks)}}, nil
}

func (a definitionHandlers) getTask(ctx context.Context, in *struct {
	DagPath
	UserAgent
	TaskID string `path:"task_id"`
	Number int    `query:"version_number" minimum:"1"`
}) (taskResponse, error) {
	dag, err := a.getNumberedDefinition(ctx, in.DagID, in.Number)
	if err != nil {
		return taskResponse{}, err
	}
	task := dag.Task(in.TaskID)
	if task == nil {
		return taskResponse{}, newProblem(http.StatusNotFound, "dag `%s` has no task `%s`", in.DagID, in.TaskID)
	}
	return in.describeTasks(dag, []*ir.Task{task})[0], nil
}

func describeCondition(condition *ir.Expr) *string {
	if condition == nil {
		return nil
	}
	return new(condition.Code + string(condition.Value))
}
