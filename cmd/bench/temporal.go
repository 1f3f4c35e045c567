package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// newTemporalSubject returns runCount workflows of servedChainLength activities, or nil if Temporal is not installed.
func (b *bench) newTemporalSubject(runCount int) (*subject, error) {
	if b.competitorPaths["temporal"] == "" {
		return nil, nil
	}
	packageDir, err := exec.Command("go", "list", "-find", "-f", "{{.Dir}}", "dagc/cmd/bench").Output()
	if err != nil {
		return nil, fmt.Errorf("finding cmd/bench/temporal, which needs a checkout as the working directory: %w", err)
	}
	clientPath := filepath.Join(b.dir, "temporal-client")
	err = buildProgram(filepath.Join(strings.TrimSpace(string(packageDir)), "temporal"), ".", clientPath)
	return &subject{
		name: fmt.Sprintf("Temporal (%d)", runCount), unitCount: runCount,
		measureSample: func() (sample, error) { return b.measureTemporal(clientPath, runCount) },
	}, err
}

// measureTemporal runs the program clientPath against a new server. The CPU time is the server's alone.
func (b *bench) measureTemporal(clientPath string, runCount int) (result sample, err error) {
	stateDir, err := os.MkdirTemp(b.dir, "temporal")
	if err != nil {
		return result, err
	}
	address, err := findFreeAddress()
	if err != nil {
		return result, err
	}
	host, port, _ := net.SplitHostPort(address)
	// The pragmas are dagc's. The version check would contact Temporal's website.
	server := exec.CommandContext(b.ctx, b.competitorPaths["temporal"], "server", "start-dev", "--headless",
		"--ip", host, "--port", port, "--db-filename", filepath.Join(stateDir, "temporal.db"),
		"--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL",
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false")
	if err := startAndWaitForOutput(server, filepath.Join(stateDir, "log"), ":"+port); err != nil {
		return result, err
	}
	defer killProcess(server)
	cpuBefore := readTreeCPUTime(server.Process.Pid)
	client := exec.CommandContext(b.ctx, clientPath, "-address", address, fmt.Sprint("-runs=", runCount),
		fmt.Sprint("-clients=", clientCount), fmt.Sprint("-activities=", servedChainLength))
	output, err := client.Output()
	if exitErr, ok := errors.AsType[*exec.ExitError](err); ok {
		return result, fmt.Errorf("the Temporal client: %w\n%s", err, exitErr.Stderr)
	} else if err != nil {
		return result, err
	}
	result.cpu = readTreeCPUTime(server.Process.Pid) - cpuBefore
	_, err = fmt.Sscan(string(output), &result.wall)
	return result, err
}
