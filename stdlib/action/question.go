package action

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Question is a request for approval.
type Question struct {
	Text    string   `json:"text"`
	Choices []string `json:"choices"`
	QuestionForm
}

// QuestionForm contains the optional parts of a Question.
type QuestionForm struct {
	// IsMultiple allows an answer with several choices.
	IsMultiple bool `json:"multiple,omitempty"`
	// Defaults contains the choices that the task takes after its timeout.
	Defaults []string    `json:"defaults,omitempty"`
	Params   []FormParam `json:"params,omitempty"`
	// Assignees, unless it is empty, contains the only users who may answer.
	Assignees []Assignee `json:"assigned_users,omitempty"`
}

// Assignee matches the user whose name equals either field.
type Assignee struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// FormResponse contains the selected choices, and the JSON value of each param.
type FormResponse struct {
	Choices []string                   `json:"choices,omitempty"`
	Params  map[string]json.RawMessage `json:"params,omitempty"`
}

// Answer is a valid response to a Question.
type Answer struct {
	// Choice is the selected choice, or the selected choices joined with commas.
	Choice string    `json:"choice"`
	By     string    `json:"by"`
	Time   time.Time `json:"time"`
	FormResponse
}

// IsAssignedTo reports whether the user userName may answer.
func (f QuestionForm) IsAssignedTo(userName string) bool {
	isMatch := func(user Assignee) bool { return user.Name == userName || user.ID == userName }
	return len(f.Assignees) == 0 || slices.ContainsFunc(f.Assignees, isMatch)
}

// FormatAssignees returns the names of the assignees, joined with commas.
func (f QuestionForm) FormatAssignees() string {
	var names []string
	for _, user := range f.Assignees {
		names = append(names, user.Name)
	}
	return strings.Join(names, ", ")
}

func (f QuestionForm) findParam(name string) (param FormParam, exists bool) {
	index := slices.IndexFunc(f.Params, func(param FormParam) bool { return param.Name == name })
	if index < 0 {
		return FormParam{}, false
	}
	return f.Params[index], true
}

// ParseParams converts the texts that a user has typed, by param name, to JSON values. BuildAnswer validates them.
func (f QuestionForm) ParseParams(texts map[string]string) map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	for name, text := range texts {
		param, _ := f.findParam(name)
		values[name] = param.parseText(text)
	}
	return values
}

// BuildAnswer validates response, and completes it with the defaults of the params that it omits.
func (q Question) BuildAnswer(response FormResponse, userName string) (Answer, error) {
	answer := Answer{By: userName, Params: map[string]json.RawMessage{}}
	for _, choice := range response.Choices {
		if !slices.Contains(q.Choices, choice) {
			return Answer{}, fmt.Errorf("%q is no answer to this question; choose from %s", choice, strings.Join(q.Choices, ", "))
		}
		if !slices.Contains(answer.Choices, choice) {
			answer.Choices = append(answer.Choices, choice)
		}
	}
	if count := len(answer.Choices); count == 0 || count > 1 && !q.IsMultiple {
		return Answer{}, fmt.Errorf("the answer has %d choices; choose one of %s", count, strings.Join(q.Choices, ", "))
	}
	answer.Choice = strings.Join(answer.Choices, ", ")
	for name := range response.Params {
		if _, exists := q.findParam(name); !exists {
			return Answer{}, fmt.Errorf("the question has no param %q", name)
		}
	}
	for _, param := range q.Params {
		data, isSet := response.Params[param.Name]
		if !isSet {
			data = param.Default
		}
		if err := param.checkValue(data); err != nil {
			return Answer{}, fmt.Errorf("the param %q: %w", param.Name, err)
		}
		answer.Params[param.Name] = data
	}
	return answer, nil
}
