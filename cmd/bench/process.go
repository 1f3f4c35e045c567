package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// processInfo is an entry of Linux's /proc.
type processInfo struct {
	id, parentID int
	name         string
	// cpuTimeWithChildren includes the children that have exited. Its resolution is clockTick.
	cpuTimeWithChildren time.Duration
}

const clockTick = 10 * time.Millisecond

// readProcess parses /proc/PID/stat, which proc_pid_stat(5) describes.
func readProcess(pid int) (processInfo, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return processInfo{}, err
	}
	prefix, suffix, _ := strings.CutLast(string(text), ") ")
	process := processInfo{id: pid}
	_, process.name, _ = strings.Cut(prefix, "(")
	fields := strings.Fields(suffix)
	var user, system, childUser, childSystem time.Duration
	_, err = fmt.Sscan(fields[1]+" "+strings.Join(fields[11:15], " "), &process.parentID, &user, &system, &childUser, &childSystem)
	process.cpuTimeWithChildren = (user + system + childUser + childSystem) * clockTick
	return process, err
}

// listProcessTree returns the process rootID and its descendants, or nothing without /proc.
func listProcessTree(rootID int) (tree []processInfo) {
	children := map[int][]processInfo{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if process, err := readProcess(pid); err == nil && pid == rootID {
			tree = append(tree, process)
		} else if err == nil {
			children[process.parentID] = append(children[process.parentID], process)
		}
	}
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i].id]...)
	}
	return tree
}

// readCPUTime returns the CPU time of the threads of a process, or zero without /proc.
func readCPUTime(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, path := range threads {
		var cpuTime time.Duration
		if text, err := os.ReadFile(path); err == nil {
			_, _ = fmt.Sscan(string(text), &cpuTime)
		}
		total += cpuTime
	}
	return total
}

// readTreeCPUTime returns the CPU time of a process and its live descendants. For a server that is the supervisor,
// and not the tasks that have ended.
func readTreeCPUTime(rootID int) (total time.Duration) {
	for _, process := range listProcessTree(rootID) {
		total += readCPUTime(process.id)
	}
	return total
}

// findFreeAddress returns a loopback address with a port that is not in use.
func findFreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// startAndWaitForOutput starts cmd with its output in the file logPath, and returns once that contains readyText.
func startAndWaitForOutput(cmd *exec.Cmd, logPath, readyText string) error {
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return err
	}
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		text, _ := os.ReadFile(logPath)
		if strings.Contains(string(text), readyText) {
			return nil
		}
		if time.Since(start) > 30*time.Second {
			killProcess(cmd)
			return fmt.Errorf("%s did not start:\n%s", cmd, text)
		}
	}
}

// killProcess ends a process whose state is removed next.
func killProcess(cmd *exec.Cmd) {
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
}
