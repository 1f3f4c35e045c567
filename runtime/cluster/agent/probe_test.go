package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib"
	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

const (
	probePassword = "warehouse-password"
	addedSecret   = "minted-at-run-time"
)

// newTestActions returns the standard actions and `probe`, which runs one of probeScenarios.
func newTestActions() *action.Registry {
	return stdlib.Actions().With(&action.Action{
		Keys: []action.Key{
			{Name: "probe", Type: ir.StringType}, {Name: "conn_id", Type: ir.StringType}, {Name: "text", Type: ir.StringType},
			action.AllowConnsKey, action.AllowVarsKey,
		},
		Access: &action.Access{ListNamedConns: func(try *action.Try) []string { return []string{try.String("conn_id")} }},
		Run: func(ctx context.Context, try *action.Try) (value.Value, error) {
			p := &probe{Try: try, ctx: ctx}
			probeScenarios[try.String("probe")](p)
			return p.output, errors.Join(p.errs...)
		},
		AwaitTrigger: func(context.Context, *action.Try, json.RawMessage) (json.RawMessage, error) {
			return json.RawMessage("true"), nil
		},
	})
}

// probe is a running scenario. Its try fails with errs.
type probe struct {
	*action.Try
	ctx    context.Context
	output value.Value
	errs   []error
}

func (p *probe) addError(err error) { p.errs = append(p.errs, err) }

func (p *probe) expectText(subject string, actual any, expected string) {
	if text := fmt.Sprint(actual); text != expected {
		p.addError(fmt.Errorf("%s: expected %s, got %s", subject, expected, text))
	}
}

func (p *probe) expectError(err, expected error, text string) {
	if err == nil || expected != nil && !errors.Is(err, expected) || !strings.Contains(err.Error(), text) {
		p.addError(fmt.Errorf("expected the error %q with %q, got %q", fmt.Sprint(expected), text, fmt.Sprint(err)))
	}
}

func (p *probe) pushXCom(key, text string) { p.addError(p.Runtime.SetXCom(key, json.RawMessage(text))) }

// pullXComs returns the values of query, separated by spaces.
func (p *probe) pullXComs(query action.XComQuery) string {
	xcoms, err := p.Runtime.ListXComs(p.ctx, query)
	p.addError(err)
	var texts []string
	for _, xcom := range xcoms {
		texts = append(texts, string(xcom.Value))
	}
	return strings.Join(texts, " ")
}

func (p *probe) expectXComs(taskID, key, expected string) {
	p.expectText(taskID+"."+key, p.pullXComs(action.XComQuery{TaskID: taskID, Key: key}), expected)
}

func (p *probe) getConnection(id string, isNamedByCode bool) error {
	_, err := p.Runtime.GetConnection(p.ctx, action.ConnectionQuery{ID: id, IsNamedByCode: isNamedByCode})
	return err
}

var probeScenarios = map[string]func(*probe){
	"connections": probeConnections, "variables": probeVariables, "push": probePush, "pull": probePull,
	"limits": probeLimits, "retry": probeRetry, "suspend": probeSuspend, "states": probeStates, "history": probeHistory,
	"trigger": probeTrigger,
	"element": func(p *probe) { p.pushXCom("index", fmt.Sprint(p.Context.MapIndex)) },
	"skip":    func(p *probe) { p.addError(p.Runtime.SkipDownstream(strings.Fields(p.String("text"))...)) },
	"default": func(p *probe) { p.addError(p.getConnection("private", true)) },
	"foreign": func(p *probe) {
		query := action.XComQuery{DagID: "d", RunID: p.String("text"), TaskID: "push", Key: action.ReturnValueKey}
		p.expectText("another dag's XCom", p.pullXComs(query), `"pushed"`)
		query.TaskID = "connections"
		_, err := p.Runtime.ListXComs(p.ctx, query)
		p.expectError(err, action.ErrNotAllowed, "it contains a secret")
	},
	"echo": func(p *probe) { p.output = p.pullXComs(action.XComQuery{TaskID: "push", Key: action.ReturnValueKey}) },
	"emit": func(p *probe) {
		p.output = "the output"
		p.Runtime.AddSecret(addedSecret)
		p.addError(p.Runtime.AddAssetEvent("s3://orders", json.RawMessage(`{"rows":3,"token":"`+addedSecret+`"}`)))
		p.addError(p.Runtime.AddAssetEvent("s3://undeclared", nil))
	},
	"consume": func(p *probe) {
		events, err := p.Runtime.ListAssetEvents(p.ctx, action.AssetEventQuery{URI: "s3://orders"})
		p.addError(err)
		p.expectText("event count", len(events), "1")
		p.expectText("extra", string(events[0].Output), `{"rows":3,"token":"`+addedSecret+`"}`)
		p.expectText("events", p.String("text"), "3 the output")
	},
}

func probeConnections(p *probe) {
	connection, err := p.Runtime.GetConnection(p.ctx, action.ConnectionQuery{ID: "warehouse"})
	p.addError(err)
	p.expectText("password", connection.Password, probePassword)
	p.addError(p.getConnection("lake_eu", false))
	p.addError(p.getConnection("aws_default", true))
	p.expectError(p.getConnection("aws_default", false), action.ErrNotAllowed, "allow_conns")
	p.expectError(p.getConnection("private", false), action.ErrNotAllowed, `"private"`)
	p.expectError(p.getConnection("old_lake_eu", false), action.ErrNotAllowed, "allow_conns")
	p.expectError(p.getConnection("lake_us", false), action.ErrNotFound, `"lake_us"`)
	p.expectText("Mask", p.Mask(probePassword), "***")
	_, _ = fmt.Fprintln(p.Log, "password", connection.Password)
	p.pushXCom("dsn", `{"password":"`+probePassword+`"}`)
	p.addError(p.Runtime.SetLink("Console", "https://example.com/?password="+probePassword))
	p.output = connection.Password
}

func probeVariables(p *probe) {
	p.addError(p.Runtime.SetVariable(p.ctx, "sales_cursor", "42", "the last row"))
	p.addError(p.Runtime.DeleteVariable(p.ctx, "sales_old"))
	p.addError(p.Runtime.DeleteVariable(p.ctx, "sales_old"))
	text, err := p.Runtime.GetVariable(p.ctx, "sales_cursor")
	p.addError(err)
	p.expectText("sales_cursor", text, "42")
	names, err := p.Runtime.ListVariables(p.ctx, "")
	p.addError(err)
	p.expectText("names", names, "[sales_cursor]")
	_, err = p.Runtime.GetVariable(p.ctx, "sales_old")
	p.expectError(err, action.ErrNotFound, "sales_old")
	_, err = p.Runtime.GetVariable(p.ctx, "payroll")
	p.expectError(err, action.ErrNotAllowed, "allow_vars")
	p.expectError(p.Runtime.SetVariable(p.ctx, "payroll", "0", ""), action.ErrNotAllowed, "allow_vars")
	p.expectError(p.Runtime.DeleteVariable(p.ctx, "payroll"), action.ErrNotAllowed, "allow_vars")
}

func probePush(p *probe) {
	p.pushXCom("table", `{"z":1.0,"a":123456789012345678901234567890}`)
	p.pushXCom("<b>a/b</b>", `"<script>"`)
	p.pushXCom("deleted", `1`)
	p.Runtime.DeleteXCom("deleted")
	p.pushXCom(action.ReturnValueKey, `"pushed"`)
	p.expectXComs("push", action.ReturnValueKey, `"pushed"`)
	p.addError(p.Runtime.SetLink("Job <1>", "https://example.com/jobs?id=1&tab=log"))
	p.output = "declared"
}

func probePull(p *probe) {
	p.expectXComs("push", "table", `{"z":1.0,"a":123456789012345678901234567890}`)
	p.expectXComs("push", "deleted", ``)
	p.expectXComs("push", action.ReturnValueKey, `"pushed"`)
	p.expectXComs("native", action.ReturnValueKey, `[1,2]`)
	p.expectXComs("element", "index", `0 1 2`)
	p.expectText("element 1", p.pullXComs(action.XComQuery{TaskID: "element", Key: "index", MapIndex: new(1)}), "1")
	p.expectXComs("retry", "try1", ``)
	p.expectXComs("retry", "try2", `2`)
	p.expectXComs("failure", "try1", `1`)
	p.expectXComs("connections", "dsn", `{"password":"`+probePassword+`"}`)
	p.expectText("Mask", p.Mask(probePassword), "***")
}

func probeLimits(p *probe) {
	for _, link := range []string{"javascript:alert(1)", "//example.com", "file:///etc/hosts", "https:"} {
		p.expectError(p.Runtime.SetLink("bad", link), nil, "http or https")
	}
	p.expectError(p.Runtime.SetXCom("", json.RawMessage("1")), nil, "1 to 512")
	p.expectError(p.Runtime.SetXCom("key", json.RawMessage("NaN")), nil, "not valid JSON")
	half := `"` + strings.Repeat("x", ir.MaxOutputBytes/2) + `"`
	p.pushXCom("first", half)
	p.expectError(p.Runtime.SetXCom("second", json.RawMessage(half)), nil, "the limit is 16 MiB")
	p.Runtime.DeleteXCom("first")
	p.pushXCom("second", half)
	p.Runtime.DeleteXCom("second")
}

// probeRetry fails its first try.
func probeRetry(p *probe) {
	try := p.Context.TryNumber
	p.expectXComs(p.Task.ID, "try1", "")
	p.expectText("WillRetry", p.WillRetry, fmt.Sprint(try <= p.Task.Retry.Count))
	p.pushXCom(fmt.Sprint("try", try), fmt.Sprint(try))
	if try == 1 && errors.Join(p.errs...) == nil {
		p.addError(errors.New("the first try fails"))
	} else if try == 1 {
		p.addError(action.Fatal{Err: errors.New("a check has failed")})
	}
}

// probeSuspend defers, is then rescheduled, and then succeeds.
func probeSuspend(p *probe) {
	switch string(p.Continuation) {
	case "":
		p.pushXCom("job", "7")
		p.Runtime.AddSecret(addedSecret)
		trigger := &action.Trigger{Spec: json.RawMessage("{}")}
		p.addError(action.Deferred{Trigger: trigger, Continuation: json.RawMessage(`"` + addedSecret + `"`)})
	case `"` + addedSecret + `"`:
		p.expectText("the masked continuation", p.Mask(addedSecret), "***")
		if p.expectXComs("suspend", "job", "7"); errors.Join(p.errs...) == nil {
			p.addError(action.NotReady{Until: p.Now, Continuation: json.RawMessage("2")})
		}
	default:
		p.expectXComs("suspend", "job", "")
	}
}

func probeStates(p *probe) {
	runQuery := action.RunQuery{RunIDs: []string{p.Context.RunID}}
	instances, err := p.Runtime.ListInstances(p.ctx, action.InstanceQuery{Runs: runQuery, TaskIDs: []string{"element", "last", "states"}})
	p.addError(err)
	var states []string
	for _, i := range instances {
		states = append(states, fmt.Sprint(i.TaskID, "/", i.MapIndex, "/", i.State))
	}
	p.expectText("states", states, "[element/0/success element/1/success element/2/success last/-1/none states/-1/running]")
	runs, err := p.Runtime.ListRuns(p.ctx, action.RunQuery{LogicalDates: []time.Time{p.Context.LogicalDate}, States: []string{"running"}})
	p.addError(err)
	p.expectText("running run count", len(runs), "1")
	tasks, err := p.Runtime.ListTasks(p.ctx)
	p.addError(err)
	var mappedTasks []string
	for _, task := range tasks {
		if task.MappedBy != "" {
			mappedTasks = append(mappedTasks, task.ID+"/"+task.Constants["probe"])
		}
	}
	p.expectText("mapped tasks", mappedTasks, "[element/element]")
}

// probeHistory outputs the latest XCom of the earlier runs and their number, and pushes its date.
func probeHistory(p *probe) {
	runs, err := p.Runtime.ListRuns(p.ctx, action.RunQuery{Before: p.Context.LogicalDate})
	p.addError(err)
	p.output = fmt.Sprintf("%d:%s", len(runs), p.pullXComs(action.XComQuery{TaskID: "history", Key: "day", IncludePriorRuns: true}))
	p.pushXCom("day", fmt.Sprint(p.Context.LogicalDate.Day()))
}

func probeTrigger(p *probe) {
	for _, runID := range []string{"one", "two", "one"} {
		request := action.TriggerRequest{DagID: "child", RunID: runID, Params: json.RawMessage(`{"n":5}`)}
		actualID, err := p.Runtime.TriggerRun(p.ctx, request)
		p.addError(err)
		p.expectText("run id", actualID, runID)
	}
}
