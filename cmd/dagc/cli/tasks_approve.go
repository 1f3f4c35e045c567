package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

func newTasksApprovalsCommand() *cobra.Command {
	var includeResolved bool
	cmd := tableFormat[store.Approval]{"DAG,RUN,TASK,ASKED,QUESTION,CHOICES,ANSWER,BY", func(a store.Approval) []any {
		return []any{a.DagID, a.RunID, engine.Key{Task: a.Task, Index: a.MapIndex}, formatTime(a.Asked), a.Question, a.Choices, a.Answer, a.AnsweredBy}
	}}.newListCommand(&cobra.Command{Use: "approvals [DAG]", Short: "List the questions that wait for an answer", ValidArgsFunction: completeIDs(1)},
		func(cmd *cobra.Command, client *rpc.Client, args []string) ([]store.Approval, error) {
			result, err := client.Call(cmd.Context(), rpc.ListApprovals, store.ApprovalFilter{DagID: cmp.Or(args...), Pending: !includeResolved})
			return result.Items, err
		})
	cmd.Flags().BoolVar(&includeResolved, "all", false, "also list the questions that are no longer pending")
	return cmd
}

func newTasksApproveCommand() *cobra.Command {
	var assignments []string
	cmd := withWritableClient(&cobra.Command{Use: "approve DAG RUN TASK ANSWER...", Short: "Answer a task's question", ValidArgsFunction: completeIDs(3)},
		newRunHandler(func(cmd *cobra.Command, client *rpc.Client, run *service.Run, extraArgs []string) error {
			task := parseTargets(extraArgs[0])[0]
			req := request.Approve{RunRef: run.Ref(), TaskID: task.ID, MapIndex: task.Index, Choices: extraArgs[1:], ParamTexts: map[string]string{}}
			for _, assignment := range assignments {
				name, text, hasValue := strings.Cut(assignment, "=")
				if !hasValue {
					return usageError{fmt.Errorf("--param %q must have the form NAME=VALUE", assignment)}
				}
				req.ParamTexts[name] = text
			}
			return sendRequest(cmd, client, req, "Answered %s.", extraArgs[0])
		}))
	cmd.Flags().StringArrayVarP(&assignments, "param", "p", nil, "set a param of the question's form, as `NAME=VALUE`")
	return cmd
}
