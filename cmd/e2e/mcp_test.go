package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"dagc/spec/testutil/testenv"
)

// mcpSession is a session of the SDK's client with `dagc mcp`.
type mcpSession struct {
	*mcp.ClientSession
	t *testing.T
}

func startMCPSession(t *testing.T, cmd *exec.Cmd) mcpSession {
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	session := testenv.Must(client.Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil))
	t.Cleanup(func() { _ = session.Close() })
	return mcpSession{session, t}
}

type toolArguments = map[string]any

func (s mcpSession) assertToolResult(name string, arguments toolArguments, isErrorExpected bool, expectedTexts ...string) string {
	s.t.Helper()
	result := testenv.Must(s.CallTool(s.t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments}))
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError != isErrorExpected {
		s.t.Errorf("%s %v: IsError is %t: %s", name, arguments, result.IsError, text)
	}
	assertContains(s.t, text, expectedTexts...)
	return text
}

func (s mcpSession) listChangeTools() (names []string) {
	for _, tool := range testenv.Must(s.ListTools(s.t.Context(), nil)).Tools {
		if tool.Annotations == nil || !tool.Annotations.ReadOnlyHint {
			names = append(names, tool.Name)
		}
	}
	return names
}

func TestMCP_ChecksAndExplainsWithoutServer(t *testing.T) {
	t.Parallel()
	f := newRemoteFixture(t)
	testenv.Must(0, os.Symlink(filepath.Join(f.dir, "access.yaml"), filepath.Join(f.dir, "dags/link.dag")))
	f.writeFile("dags/notes.txt", "text")
	f.writeFile("dags/valid.dag", "dag valid { @task a {} }")
	session := startMCPSession(t, f.newRemoteCommand("", "mcp", filepath.Join(f.dir, "dags")))
	session.assertToolResult("check_file", toolArguments{"path": "sales/broken.dag"}, false, "error[unknown-name]", "broken.dag:1:")
	session.assertToolResult("check_file", toolArguments{"path": "valid.dag"}, false, "files: 1, errors: 0")
	session.assertToolResult("check_file", toolArguments{"path": "../access.yaml"}, true, "outside the project directory")
	session.assertToolResult("check_file", toolArguments{"path": "link.dag"}, true, "outside the project directory")
	session.assertToolResult("check_file", toolArguments{"path": "notes.txt"}, true, "neither a .dag file nor a directory")
	session.assertToolResult("explain_diagnostic", toolArguments{"code": "unknown-name"}, false, "error[unknown-name]")
	session.assertToolResult("explain_diagnostic", toolArguments{"code": "absent"}, true, `there is no code "absent"`)
	session.assertToolResult("list_failures", nil, true, "--server URL")
}

func (f *remoteFixture) assertMCPUsesRole(member, viewer string) {
	t := f.t
	salesMain := toolArguments{"dag_id": "sales_main"}
	session := startMCPSession(t, f.newRemoteCommand(member, "mcp", "--server", f.url))
	lists := session.assertToolResult("list_failures", nil, false, `"task":"sales_failure"`, "sales/broken.dag") +
		session.assertToolResult("list_dags", nil, false, "sales_nightly")
	if strings.Contains(lists, "finance") {
		t.Errorf("a member of sales reads %s", lists)
	}
	session.assertToolResult("list_failures", toolArguments{"dag_id": "misspelt"}, true, "there is no dag")
	session.assertToolResult("get_run", salesMain, false, `"task":"sales_mapped[1]","state":"success"`)
	session.assertToolResult("read_log", toolArguments{"dag_id": "sales_consumer", "task": "sales_failure"}, false, "sales_error")
	session.assertToolResult("read_log", toolArguments{"dag_id": "sales_consumer", "task": "sales_failure", "max_bytes": 4}, false, "bytes are omitted")
	session.assertToolResult("read_log", toolArguments{"dag_id": "finance_consumer", "task": "finance_failure"}, true, "has no runs")
	session.assertToolResult("explain_task", toolArguments{"dag_id": "sales_approval", "task": "sales_approval"}, false, "answer")
	_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "trigger_run", Arguments: salesMain})
	if names := session.listChangeTools(); err == nil || names != nil {
		t.Errorf("without --allow-changes, the tools %v exist and trigger_run returns %v", names, err)
	}

	session = startMCPSession(t, f.newRemoteCommand(viewer, "mcp", "--server", f.url, "--allow-changes"))
	session.assertToolResult("trigger_run", salesMain, true, "needs the role operator")

	session = startMCPSession(t, f.newRemoteCommand(member, "mcp", "--server", f.url, "--allow-changes"))
	if names := session.listChangeTools(); !slices.Equal(names, []string{"cancel_run", "clear_failed_tasks", "set_dag_paused", "trigger_run"}) {
		t.Errorf("the tools that make changes are %v", names)
	}
	session.assertToolResult("set_dag_paused", toolArguments{"dag_id": "sales_consumer", "paused": true}, false)
	session.assertToolResult("clear_failed_tasks", toolArguments{"dag_id": "sales_consumer", "run_id": "latest"}, false, ": 1.")
	session.assertToolResult("trigger_run", toolArguments{"dag_id": "sales_nightly", "logical_date": "2026-02-01"}, false, "Queued run")
	session.assertToolResult("cancel_run", toolArguments{"dag_id": "sales_nightly", "run_id": "2026-02-01"}, false, "Cancelled run")
	f.assertRemote(f.token, "audit -u sam", 0, "dag.pause", "task.clear", "run.trigger", "run.cancel")
}
