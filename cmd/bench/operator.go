package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// operatorChainLength is the number of tasks in the chain of operators.
const operatorChainLength = 20

func listOperatorWorkloads() []workload {
	return []workload{
		{"operator-chain", "a chain of 20 BashOperators, under dagc and under Airflow's scheduler", benchmarkOperatorChain},
		{"operator-deferred", "2,000 deferred tasks on a server", benchmarkDeferredTasks},
	}
}

// findAirflowInterpreter returns the Python that is installed beside the airflow command, or "".
func (b *bench) findAirflowInterpreter() string {
	path, isInstalled := b.competitorPaths["airflow"]
	if !isInstalled {
		return ""
	}
	return filepath.Join(filepath.Dir(path), "python")
}

// benchmarkOperatorChain times runs on servers that are already running, as both are deployed.
func benchmarkOperatorChain(b *bench) error {
	const target = "the rate under Airflow's scheduler"
	interpreter := b.findAirflowInterpreter()
	if interpreter == "" {
		b.checkMinSpeedup(10, target, &subject{wall: 1, unitCount: 1}, nil)
		return nil
	}
	g := graph{taskCount: operatorChainLength, chained: true}
	const task = `  @task t%d { operator = "airflow.providers.standard.operators.bash.BashOperator"; args = {bash_command: "true"} }` + "\n"
	source := fmt.Sprintf("dag bench {\n  defaults { interpreter = %q }\n%s}\n", interpreter, g.formatTasks(task, "  t%[2]d >> t%[1]d\n"))
	server := &deployment{bench: b}
	defer server.stop()
	if err := errors.Join(b.setUpSubject(&subject{files: map[string]string{"dags/bench.dag": source}}), server.start("state")); err != nil {
		return err
	}
	airflow := b.newAirflowSubject("Airflow's scheduler", g.taskCount, map[string]string{"airflow/bench.py": g.generateAirflowDag("operator_chain")})
	if err := b.setUpSubject(airflow); err != nil {
		return err
	}
	airflowServer := &airflowDeployment{bench: b, env: airflow.env}
	// The first run imports Airflow, which Airflow's services do before their run.
	coldDuration, err := server.timeRun()
	if err != nil {
		return err
	}
	dagc := &subject{name: "dagc", unitCount: g.taskCount, measure: server.timeRun}
	airflow.setupArgs = nil
	airflow.measure = func() (time.Duration, error) { return airflowServer.timeRun("operator_chain") }
	if err := b.measureSubjects("task", dagc, airflow); err != nil {
		return err
	}
	fmt.Fprintf(b.out, "  the first run, which also imported Airflow, took %d ms\n", coldDuration.Milliseconds())
	b.checkMinSpeedup(10, target, dagc, airflow)
	return nil
}

// airflowDeployment is Airflow's scheduler and API server, with the LocalExecutor and otherwise default settings.
type airflowDeployment struct {
	*bench
	env []string
}

func (d *airflowDeployment) newCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.competitorPaths["airflow"], args...)
	cmd.Dir = d.dir
	cmd.Env = append(os.Environ(), d.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// timeRun starts the services, and returns the time from the start to the end of one run of dagID, as Airflow records
// them. The services are stopped afterwards, since they use CPU time even when idle.
func (d *airflowDeployment) timeRun(dagID string) (time.Duration, error) {
	var services []*exec.Cmd
	defer func() {
		for _, cmd := range services {
			_ = cmd.Wait() // It has been killed.
		}
	}()
	ctx, cancel := context.WithTimeout(d.ctx, 10*time.Minute)
	defer cancel()
	address, err := findFreeAddress()
	if err != nil {
		return 0, err
	}
	host, port, _ := strings.Cut(address, ":")
	d.env = append(d.env, "AIRFLOW__CORE__EXECUTION_API_SERVER_URL=http://"+address+"/execution/",
		"AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION=False", "AIRFLOW__CORE__EXECUTOR=LocalExecutor")
	if output, err := d.newCommand(ctx, "dags", "reserialize").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("airflow dags reserialize: %w\n%s", err, output)
	}
	for _, args := range [][]string{{"api-server", "--host", host, "--port", port, "--workers", "1"}, {"scheduler", "--skip-serve-logs"}} {
		cmd := d.newCommand(ctx, args...)
		if err := cmd.Start(); err != nil {
			return 0, err
		}
		services = append(services, cmd)
	}
	if err := waitForListener(ctx, address); err != nil {
		return 0, fmt.Errorf("the API server of Airflow did not start: %w", err)
	}
	if output, err := d.newCommand(ctx, "dags", "trigger", dagID).CombinedOutput(); err != nil {
		return 0, fmt.Errorf("airflow dags trigger: %w\n%s", err, output)
	}
	return d.waitForRun(ctx, dagID)
}

// waitForRunCode reads the database directly, since each start of Airflow's CLI would compete with the run for CPU.
const waitForRunCode = `import datetime, json, sqlite3, sys, time
query = "SELECT state, start_date, end_date FROM dag_run WHERE dag_id = ? AND end_date IS NOT NULL"
database = sqlite3.connect(sys.argv[1], timeout=60)
while not (rows := database.execute(query, [sys.argv[2]]).fetchall()):
    time.sleep(1)
start, end = map(datetime.datetime.fromisoformat, rows[0][1:])
print(json.dumps({"State": rows[0][0], "Seconds": (end - start).total_seconds()}))
`

func (d *airflowDeployment) waitForRun(ctx context.Context, dagID string) (time.Duration, error) {
	database := filepath.Join(d.tempDir, "airflow", "airflow.db")
	output, err := exec.CommandContext(ctx, d.findAirflowInterpreter(), "-c", waitForRunCode, database, dagID).CombinedOutput()
	var run struct {
		State   string
		Seconds float64
	}
	if err = errors.Join(err, json.Unmarshal(output, &run)); err != nil || run.State != "success" {
		return 0, errors.Join(fmt.Errorf("the run under Airflow did not succeed: %s", output), err)
	}
	return time.Duration(run.Seconds * float64(time.Second)), nil
}

func waitForListener(ctx context.Context, address string) error {
	for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			return conn.Close()
		}
	}
	return ctx.Err()
}
