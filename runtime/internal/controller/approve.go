package controller

import (
	"context"
	"maps"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/stdlib/action"
)

// NewApproval returns the unanswered record of the question of attempt.
func NewApproval(run *store.Run, attempt engine.Attempt, question action.Question, now time.Time) *store.Approval {
	return &store.Approval{
		Run: run.ID, Task: attempt.Task, MapIndex: attempt.Index, Try: attempt.Try,
		Question: question.Text, Choices: question.Choices, Form: question.QuestionForm, Asked: now,
	}
}

// buildAnswer returns the answer that req gives to question, if it is valid and the actor of ctx may give it.
func buildAnswer(ctx context.Context, question action.Question, req request.Approve) (action.Answer, error) {
	userName := getActorName(ctx)
	if !question.IsAssignedTo(userName) {
		return action.Answer{}, errcode.New(errcode.ErrForbidden, "the question is assigned to %s, not to %s", question.FormatAssignees(), userName)
	}
	response := action.FormResponse{Choices: req.ListChoices(), Params: question.ParseParams(req.ParamTexts)}
	maps.Copy(response.Params, req.Params)
	answer, err := question.BuildAnswer(response, userName)
	if err != nil {
		return answer, errcode.Invalid("answer", "%v", err)
	}
	return answer, nil
}

func (ed *runEditor) answerApproval(ctx context.Context, req request.Approve) error {
	run, err := ed.findServedRun(ctx, req.RunRef)
	if err != nil {
		return err
	}
	key := engine.Key{Task: req.TaskID, Index: req.MapIndex}
	filter := store.ApprovalFilter{DagID: run.DagID, RunID: run.RunID, Task: key.Task, MapIndex: &key.Index}
	approvals, err := ed.cfg.Store.ListApprovals(ctx, filter)
	if err != nil {
		return err
	}
	filter.Pending = true
	pending, err := ed.cfg.Store.ListApprovals(ctx, filter)
	switch {
	case err != nil:
		return err
	case approvals.Total == 0 || key.Task == "":
		return errcode.New(errcode.ErrNotFound, "`%s` has asked no question in run %s", key, run.RunID)
	case pending.Total == 0 && approvals.Items[approvals.Total-1].Answer != "":
		last := approvals.Items[approvals.Total-1]
		return errcode.New(errcode.ErrConflict, "%s has already answered %q", last.AnsweredBy, last.Answer)
	case pending.Total == 0:
		return errcode.New(errcode.ErrConflict, "`%s` no longer waits for an answer", key)
	}
	approval := &pending.Items[0]
	answer, err := buildAnswer(ctx, approval.GetQuestion(), req)
	if err != nil {
		return err
	}
	approval.SetAnswer(answer, ed.now())
	err = ed.commitChange(ctx, req.RunRef, func(tx *store.Tx) error { return tx.PutApproval(approval) })
	if job := ed.loop.GetRun(run.Key()); job != nil && err == nil {
		ed.watches.fireInstance(job, key)
	}
	return err
}
