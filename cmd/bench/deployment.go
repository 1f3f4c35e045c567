package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/home"
	"dagc/runtime/request"
	"dagc/runtime/service"
)

// deployment is a server with its own state directory.
type deployment struct {
	*bench
	state   home.Home
	svc     *service.Service
	process *exec.Cmd
}

func (d *deployment) start(name string) (err error) {
	d.state = home.Home{Dir: filepath.Join(d.dir, name)}
	if d.svc, err = service.Open(d.ctx, d.state); err != nil {
		return err
	}
	cmd := exec.Command(d.dagcPath, "serve", "dags", "--addr=127.0.0.1:0", "--parallelism", strconv.Itoa(parallelism))
	cmd.Dir = d.dir
	cmd.Env = append(os.Environ(), "DAGC_HOME="+d.state.Dir, "DAGC_DB=", "DAGC_NATS=")
	if err := startAndWaitForOutput(cmd, d.state.Path("serve.log"), "msg=scheduling"); err != nil {
		return err
	}
	d.process = cmd
	return nil
}

func (d *deployment) timeRun() (time.Duration, error) {
	ctx, cancel := context.WithTimeout(d.ctx, 5*time.Minute)
	defer cancel()
	start := time.Now()
	ref, err := request.Do(ctx, d.svc, "bench", request.Trigger{DagID: "bench"})
	for ; err == nil; time.Sleep(50 * time.Millisecond) {
		var run *service.Run
		if run, err = d.svc.FindRun(ctx, ref.DagID, ref.RunID); err == nil && run.Record.Status.Done {
			if run.State != engine.RunSuccess {
				return 0, fmt.Errorf("the run ended %s", run.State)
			}
			return run.Ended.Sub(start), nil
		}
	}
	return 0, err
}

func (d *deployment) stop() {
	if d.process != nil {
		killProcess(d.process)
	}
	if d.svc != nil {
		_ = d.svc.Close()
	}
}
