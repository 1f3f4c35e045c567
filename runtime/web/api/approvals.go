package api

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/stdlib/action"
)

// approvalHandlers implements the routes for approvals.
type approvalHandlers struct{ *API }

// An approval is what Airflow calls a human-in-the-loop detail.
func (a approvalHandlers) addApprovalRoutes() {
	a.addFilteredRoute(newRoute("GET", runPath+"/hitlDetails", "get_hitl_details", auth.Read), a.listApprovals,
		matchPatterns("dag_id", "dag_id"), matchPatterns("task_id", "task_id"), matchAny("teams", "team", textValue),
		matchAny("responded_by_user_id", "answered_by", textValue), matchAny("responded_by_user_name", "answered_by", textValue),
		matchWith("subject_search", "question", store.Like, patternValue), matchRange("created_at", "asked_at", timeValue))
	a.addJSONRoute(newRoute("GET", elementPath+"/hitlDetails/tries/{try_number}", "get_hitl_detail_try_detail", auth.Read), a.getTryApproval)
	a.addJSONRoute(newRoute("GET", elementPath+"/hitlDetails", "get_hitl_detail", auth.Read), func(ctx context.Context, in *ElementPath) (hitlDetail, error) {
		approval, err := a.findApproval(ctx, in, 0)
		if err != nil {
			return hitlDetail{}, err
		}
		return a.describeApproval(a.newRequestCache(ctx), approval)
	})
	a.addJSONRoute(newRoute("PATCH", elementPath+"/hitlDetails", "update_hitl_detail", auth.Approve), a.answerApproval)
}

type hitlUser struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

type hitlDetail struct {
	HITLQuestion
	Instance taskInstanceResponse `json:"task_instance"`
}

// HITLQuestion is the question of an approval, with its answer.
type HITLQuestion struct {
	Options       []string                    `json:"options"`
	Subject       string                      `json:"subject"`
	CreatedAt     time.Time                   `json:"created_at"`
	RespondedBy   *hitlUser                   `json:"responded_by_user"`
	RespondedAt   *time.Time                  `json:"responded_at"`
	ChosenOptions []string                    `json:"chosen_options"`
	Received      bool                        `json:"response_received"`
	IsMultiple    bool                        `json:"multiple"`
	Defaults      []string                    `json:"defaults"`
	AssignedUsers []action.Assignee           `json:"assigned_users,omitempty"`
	Params        map[string]action.FormParam `json:"params,omitempty"`
	Input         map[string]json.RawMessage  `json:"params_input,omitempty"`
}

type hitlDetailCollection struct {
	Details []hitlDetail `json:"hitl_details"`
	Total
}

func (a approvalHandlers) describeApproval(c *requestCache, approval store.Approval) (hitlDetail, error) {
	i, err := a.findInstance(c.ctx, &TaskPath{RunPath{DagPath{approval.DagID}, approval.RunID}, approval.Task}, approval.MapIndex)
	if err != nil {
		return hitlDetail{}, err
	}
	described, err := c.describeInstance(i.run.Instance(*i.task))
	return hitlDetail{describeQuestion(approval), described}, err
}

func describeQuestion(approval store.Approval) HITLQuestion {
	detail := HITLQuestion{Options: approval.Choices, Subject: approval.Question, CreatedAt: approval.Asked, RespondedAt: toNullableUTC(approval.Answered)}
	detail.IsMultiple = approval.Form.IsMultiple
	detail.Defaults = approval.Form.Defaults
	detail.AssignedUsers = approval.Form.Assignees
	detail.Params = map[string]action.FormParam{}
	for _, param := range approval.Form.Params {
		detail.Params[param.Name] = param
	}
	detail.Input = approval.Response.Params
	detail.Received = detail.RespondedAt != nil
	if detail.Received {
		detail.RespondedBy = &hitlUser{approval.AnsweredBy, approval.AnsweredBy}
		detail.ChosenOptions = approval.GetAnswer().Choices
	}
	return detail
}

func (a approvalHandlers) listApprovals(ctx context.Context, in *struct {
	RunPath
	Listing
	TaskID   string       `query:"task_id"`
	Indexes  []int        `query:"map_index,explode" maxItems:"1"`
	Received optionalBool `query:"response_received" doc:"false lists those that still wait."`
	States   []string     `query:"state,explode" maxItems:"100" enum:"deferred,awaiting_input,running,success,failed,skipped" doc:"That of the task. deferred and awaiting_input list those that still wait."`
}, conditions store.Conditions) (hitlDetailCollection, error) {
	order, err := parseStoreOrder(ordering[string]{
		"ti_id": "a.asked_at", "created_at": "a.asked_at", "responded_at": "a.answered_at", "subject": "a.question", "run_after": "r.run_after",
		"responded_by_user_id": "a.answered_by", "responded_by_user_name": "a.answered_by",
		"dag_id": "r.dag_id", "run_id": "r.run_id", "task_display_name": "a.task",
	}, in.OrderBy)
	if err != nil {
		return hitlDetailCollection{}, err
	}
	f := store.ApprovalFilter{DagID: wildcardToEmpty(in.DagID), RunID: wildcardToEmpty(in.RunID), Task: in.TaskID, Order: order, Page: in.toPage()}
	f.Conditions = conditions
	states := mapSlice(in.States, func(state string) string { return strings.Replace(state, "awaiting_input", string(engine.Deferred), 1) })
	if slices.ContainsFunc(states, func(state string) bool { return state != string(engine.Deferred) }) {
		f.Conditions = append(f.Conditions, newEqualCondition("state", states...))
	} else {
		f.Pending = len(states) > 0
	}
	if received := in.Received.value(); received != nil {
		f.Answered = *received
		f.Pending = f.Pending || !*received
	}
	if len(in.Indexes) > 0 {
		f.MapIndex = &in.Indexes[0]
	}
	listing, err := a.svc.Instances().ListApprovals(ctx, f)
	if err != nil {
		return hitlDetailCollection{}, err
	}
	c := a.newRequestCache(ctx)
	details, err := tryMapSlice(listing.Items, func(approval store.Approval) (hitlDetail, error) { return a.describeApproval(c, approval) })
	return hitlDetailCollection{details, Total{listing.Total}}, err
}

type hitlDetailHistory struct {
	HITLQuestion
	Instance TryResponse `json:"task_instance"`
}

func (a approvalHandlers) getTryApproval(ctx context.Context, in *struct {
	ElementPath
	Try int `path:"try_number" minimum:"1"`
}) (hitlDetailHistory, error) {
	approval, err := a.findApproval(ctx, &in.ElementPath, in.Try)
	if err != nil {
		return hitlDetailHistory{}, err
	}
	try, err := instanceHandlers(a).getTry(ctx, &in.TaskPath, in.Index, in.Try)
	return hitlDetailHistory{describeQuestion(approval), try}, err
}

// findApproval returns the approval of a try, or the latest if try is zero.
func (a approvalHandlers) findApproval(ctx context.Context, p *ElementPath, try int) (store.Approval, error) {
	listing, err := a.svc.Instances().ListApprovals(ctx, store.ApprovalFilter{DagID: p.DagID, RunID: p.RunID, Task: p.TaskID, MapIndex: &p.Index, Try: try})
	if err != nil {
		return store.Approval{}, err
	}
	if len(listing.Items) == 0 {
		return store.Approval{}, newProblem(http.StatusNotFound, "`%s` has asked nothing in run %s of `%s`", p.TaskID, p.RunID, p.DagID)
	}
	return listing.Items[len(listing.Items)-1], nil
}

type hitlBody struct {
	ChosenOptions []string                   `json:"chosen_options" minItems:"1" nullable:"false"`
	Asked         time.Time                  `json:"request_created_at,omitzero" doc:"If the task has since asked again, the answer is rejected."`
	Input         map[string]json.RawMessage `json:"params_input,omitempty"`
}

type hitlDetailResponse struct {
	RespondedBy   hitlUser                   `json:"responded_by"`
	RespondedAt   time.Time                  `json:"responded_at"`
	ChosenOptions []string                   `json:"chosen_options"`
	Input         map[string]json.RawMessage `json:"params_input,omitempty"`
}

func (a approvalHandlers) answerApproval(ctx context.Context, in *struct {
	ElementPath
	Body hitlBody
}) (hitlDetailResponse, error) {
	if !in.Body.Asked.IsZero() {
		approval, err := a.findApproval(ctx, &in.ElementPath, 0)
		if err != nil {
			return hitlDetailResponse{}, err
		}
		if !approval.Asked.Equal(in.Body.Asked) {
			return hitlDetailResponse{}, newProblem(http.StatusConflict, "request_created_at: `%s` has asked again since", in.TaskID)
		}
	}
	req := request.Approve{RunRef: in.ref(), TaskID: in.TaskID, MapIndex: in.Index, Choices: in.Body.ChosenOptions, Params: in.Body.Input}
	if err := a.sendRequest(ctx, req); err != nil {
		return hitlDetailResponse{}, err
	}
	approval, err := a.findApproval(ctx, &in.ElementPath, 0)
	return hitlDetailResponse{hitlUser{approval.AnsweredBy, approval.AnsweredBy}, approval.Answered, approval.Response.Choices, approval.Response.Params}, err
}
