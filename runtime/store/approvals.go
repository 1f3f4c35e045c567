package store

import (
	"context"
	"time"

	"dagc/stdlib/action"
)

// Approval is the question of one try of a task.
type Approval struct {
	Run      int64     `json:"-"`
	DagID    string    `json:"dag_id"`
	RunID    string    `json:"run_id"`
	Task     string    `json:"task_id"`
	MapIndex int       `json:"map_index"`
	Try      int       `json:"try"`
	Question string    `json:"question"`
	Choices  []string  `json:"choices"`
	Asked    time.Time `json:"asked_at"`
	// Form is zero for an `approval` task.
	Form action.QuestionForm `json:"form,omitzero"`
	// The remaining fields are zero until the approval is answered.
	Answer     string              `json:"answer,omitempty"`
	AnsweredBy string              `json:"answered_by,omitempty"`
	Answered   time.Time           `json:"answered_at,omitzero"`
	Response   action.FormResponse `json:"form_response,omitzero"`
}

// GetQuestion returns the question of a.
func (a *Approval) GetQuestion() action.Question {
	return action.Question{Text: a.Question, Choices: a.Choices, QuestionForm: a.Form}
}

// GetAnswer returns the answer of a, or nil if it has none.
func (a *Approval) GetAnswer() *action.Answer {
	if a.Answered.IsZero() {
		return nil
	}
	answer := &action.Answer{Choice: a.Answer, By: a.AnsweredBy, Time: a.Answered, FormResponse: a.Response}
	if answer.Choices == nil {
		answer.Choices = []string{a.Answer}
	}
	return answer
}

// SetAnswer records answer in a, as given at now.
func (a *Approval) SetAnswer(answer action.Answer, now time.Time) {
	a.Answer = answer.Choice
	a.AnsweredBy = answer.By
	a.Answered = now
	a.Response = answer.FormResponse
}

// PutApproval records a question, or its answer.
func (tx *Tx) PutApproval(a *Approval) error {
	_, err := tx.exec(`INSERT INTO approvals (run, task, map_index, try, question, choices, asked_at, answer, answered_by, answered_at,
			form, form_response)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (run, task, map_index, try) DO UPDATE SET
			answer = excluded.answer, answered_by = excluded.answered_by, answered_at = excluded.answered_at,
			form_response = excluded.form_response`,
		a.Run, a.Task, a.MapIndex, a.Try, a.Question, asJSON(&a.Choices), unixMicros{&a.Asked}, a.Answer, a.AnsweredBy, unixMicros{&a.Answered},
		asJSON(&a.Form), asJSON(&a.Response))
	return err
}

// ApprovalFilter selects approvals. A zero field matches all.
type ApprovalFilter struct {
	DagID, RunID, Task string
	MapIndex           *int
	Try                int
	// Pending matches the questions that still wait for an answer.
	Pending bool
	// Answered matches those that have one.
	Answered bool
	// Conditions are on the fields of buildApprovalFields.
	Conditions Conditions
	// Order is by a.asked_at, a.answered_at, a.answered_by, a.question, a.task, r.dag_id, r.run_id or r.run_after.
	Order Order
	Page
}

// ListApprovals returns the approvals that match, by default the oldest first.
func (q Queries) ListApprovals(ctx context.Context, f ApprovalFilter) (Listing[Approval], error) {
	order, err := f.Order.buildOrderClause("a.asked_at, a.run, a.task, a.map_index",
		"a.asked_at", "a.answered_at", "a.answered_by", "a.question", "a.task", "r.dag_id", "r.run_id", "r.run_after")
	if err != nil {
		return Listing[Approval]{}, err
	}
	var c whereBuilder
	c.addConditions(f.Conditions, buildApprovalFields())
	c.addIf(f.DagID != "", "r.dag_id = ?", f.DagID)
	c.addIf(f.RunID != "", "r.run_id = ?", f.RunID)
	c.addIf(f.Task != "", "a.task = ?", f.Task)
	c.addIf(f.MapIndex != nil, "a.map_index = ?", f.MapIndex)
	c.addIf(f.Try != 0, "a.try = ?", f.Try)
	c.addIf(f.Answered, "a.answered_at IS NOT NULL")
	c.addIf(f.Pending, `a.answered_at IS NULL AND NOT r.done AND NOT EXISTS (SELECT 1 FROM tries t
		WHERE t.run = a.run AND t.task = a.task AND t.map_index = a.map_index AND t.hook = '' AND t.try = a.try)`)
	return q.queryListing(ctx, func(a *Approval) []any {
		return []any{
			&a.Run, &a.DagID, &a.RunID, &a.Task, &a.MapIndex, &a.Try, &a.Question, asJSON(&a.Choices), unixMicros{&a.Asked},
			&a.Answer, &a.AnsweredBy, unixMicros{&a.Answered}, asJSON(&a.Form), asJSON(&a.Response),
		}
	}, `a.run, r.dag_id, r.run_id, a.task, a.map_index, a.try, a.question, a.choices, a.asked_at, a.answer, a.answered_by, a.answered_at,
		a.form, a.form_response`,
		"approvals a JOIN runs r ON r.id = a.run", c, order, f.Page)
}
