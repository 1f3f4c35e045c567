package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"dagc/spec/testutil/testenv"
)

const hitlDag = `dag d {
  @task pick -> any {
    operator = "airflow.providers.standard.operators.hitl.HITLOperator"
    args = {subject: "Regions?", options: ["eu", "us", "asia"], multiple: true, params: {count: 1, reason: "none"}}
  }
  @task late -> any {
    operator = "airflow.providers.standard.operators.hitl.HITLOperator"
    args = {subject: "Size?", options: ["small", "large"], defaults: "large", execution_timeout: 2s}
  }
  @task assigned {
    operator = "airflow.providers.standard.operators.hitl.ApprovalOperator"
    args = {subject: "Ship?", assigned_users: [{id: "7", name: "release-manager"}]}
  }
  @task ship {}
  pick >> assigned >> ship
  assigned >> late
}
`

func TestOperator_PromptsForHumanInput(t *testing.T) {
	t.Parallel()
	p := newOperatorProject(t)
	testenv.Must(0, os.WriteFile(filepath.Join(p.dir, "hitl.dag"), []byte(hitlDag), 0o644))
	cmd := exec.CommandContext(t.Context(), "dagc", "run", "--json", "hitl.dag")
	cmd.Dir = p.dir
	cmd.Env = p.env
	cmd.Stdin = strings.NewReader("mars\n\n\neu, asia\n3\n\nApprove\n")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	assertContains(t, string(output), `"mars" is no answer`)
	assertContains(t, strings.Join(strings.Fields(string(output)), ""),
		`"chosen_options":["eu","asia"]`, `"params_input":{"count":3,"reason":"none"}`, `"chosen_options":["large"]`)
}

func TestServe_AnswersHumanInTheLoopOperator(t *testing.T) {
	s := newServeFixture(t)
	defaults := fmt.Sprintf("dag d {\n  defaults { interpreter = %q }", filepath.Join(findAirflowDirectory(t), "python3"))
	s.writeFile("dags/d.dag", strings.Replace(hitlDag, "dag d {", defaults, 1))
	s.startServer("dags")
	s.triggerRun("d")
	waitForQuestion := func(text string) {
		s.waitForValue("true", func() string { return fmt.Sprint(strings.Contains(s.runDagc(0, "tasks", "approvals"), text)) })
	}
	waitForQuestion("Regions?")
	s.runDagc(0, "tasks", "approve", "d", "latest", "pick", "eu", "us", "--param", "reason=42")
	waitForQuestion("Ship?")
	approvals := strings.Join(strings.Fields(s.runDagc(0, "tasks", "approvals", "--all", "--json")), "")
	assertContains(t, approvals, `"choices":["eu","us"],"params":{"count":1,"reason":"42"}`)
	assertContains(t, s.runDagc(1, "tasks", "approve", "d", "latest", "assigned", "Approve"), "assigned to release-manager")
}

func TestOperator_RejectsOtherUser(t *testing.T) {
	t.Parallel()
	p := newOperatorProject(t)
	testenv.Must(0, os.WriteFile(filepath.Join(p.dir, "user.dag"), []byte(`dag d {
  @task other { operator = "airflow.providers.standard.operators.bash.BashOperator"; args = {bash_command: "true", run_as_user: "daemon"} }
}`), 0o644))
	p.runDag(map[string]string{"other": "must run as the user daemon"}, "user.dag")
}
