package progress

import (
	"bufio"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/stdlib/action"
)

// Prompter prompts the user on a Display, one question at a time.
type Prompter struct {
	display   *Display
	semaphore chan struct{}
	// lines starts reading on first use, so that a run without prompts does not consume its input.
	lines func() <-chan string
}

// NewPrompter returns a Prompter that reads one answer per line of in.
func NewPrompter(display *Display, in io.Reader) *Prompter {
	return &Prompter{display, make(chan struct{}, 1), sync.OnceValue(func() <-chan string {
		lines := make(chan string)
		go func() {
			defer close(lines)
			for scanner := bufio.NewScanner(in); scanner.Scan(); {
				lines <- strings.TrimSpace(scanner.Text())
			}
		}()
		return lines
	})}
}

// Prompt implements service.RunRequest.PromptApproval. It repeats question until the answer is valid.
func (a *Prompter) Prompt(ctx context.Context, key engine.Key, question action.Question) (action.Answer, error) {
	select {
	case a.semaphore <- struct{}{}:
		defer func() { <-a.semaphore }()
	case <-ctx.Done():
		return action.Answer{}, ctx.Err()
	}
	a.display.setPrompting(true)
	defer a.display.setPrompting(false)
	for {
		response, err := a.readResponse(ctx, key, question)
		if err != nil {
			return action.Answer{}, err
		}
		answer, err := question.BuildAnswer(response, auth.ActorFromContext(ctx).Name)
		if err == nil {
			return answer, nil
		}
		a.display.WriteNote(err.Error())
	}
}

// readResponse reads a line of choices, and then a line for each param. An empty line keeps a param's default.
func (a *Prompter) readResponse(ctx context.Context, key engine.Key, question action.Question) (response action.FormResponse, _ error) {
	prompt := fmt.Sprintf("%s asks: %s [%s]", key, question.Text, strings.Join(question.Choices, "/"))
	if question.IsMultiple {
		prompt += " (one or more, separated by commas)"
	}
	line, err := a.readLine(ctx, prompt)
	if err != nil {
		return response, err
	}
	response.Choices = []string{line}
	if question.IsMultiple && !slices.Contains(question.Choices, line) {
		reader := csv.NewReader(strings.NewReader(line))
		reader.TrimLeadingSpace = true
		response.Choices, _ = reader.Read() // BuildAnswer rejects the result of a malformed line.
	}
	texts := map[string]string{}
	for _, param := range question.Params {
		line, err := a.readLine(ctx, fmt.Sprintf("%s [%s]", strings.TrimSpace(param.Name+": "+param.Description), param.FormatDefault()))
		if err != nil {
			return response, err
		}
		if line != "" {
			texts[param.Name] = line
		}
	}
	response.Params = question.ParseParams(texts)
	return response, nil
}

func (a *Prompter) readLine(ctx context.Context, prompt string) (string, error) {
	a.display.WriteNote(prompt)
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case line, ok := <-a.lines():
		if !ok {
			return "", action.ErrNoApprover
		}
		return line, nil
	}
}

func (d *Display) setPrompting(isPrompting bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.isPrompting = isPrompting
}
