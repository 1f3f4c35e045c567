package doctor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"dagc/runtime/connprobe"
	"dagc/stdlib/action"
	"dagc/stdlib/conn"
)

const maxConcurrentConnects = 8

// probe is an attempt to open one connection, with the settings of a task that uses it.
type probe struct {
	connprobe.Probe
	task *task
	err  error
}

// checkConnections opens each connection that tasks use, once.
func (c *checker) checkConnections(ctx context.Context, tasks []*task) {
	probes := listProbes(tasks)
	semaphore := make(chan struct{}, maxConcurrentConnects)
	var group sync.WaitGroup
	for _, p := range probes {
		semaphore <- struct{}{}
		group.Go(func() {
			defer func() { <-semaphore }()
			p.Try = p.task.try
			p.SQLAction = c.Actions.Lookup("sql")
			p.HasDriver = isSQLConnection(p.task, p.Name)
			_, p.err = p.Connect(ctx)
		})
	}
	group.Wait()
	for _, p := range probes {
		if errors.As(p.err, new(connprobe.NotTriedError)) {
			c.addNote("the connection `%s`: %v", p.Name, p.err)
		} else if p.err != nil {
			c.addError(p.task.locateText(p.Name), "connection-failed", "the connection `%s` failed: %s", p.Name, p.Mask(p.err.Error()))
		}
	}
}

func listProbes(tasks []*task) (probes []*probe) {
	for _, t := range tasks {
		connections := map[string]conn.Connection{}
		maps.Copy(connections, t.try.Conns)
		for _, text := range t.listConnectionKeyValues() {
			if parsed, err := conn.Parse(text); action.IsURI(text) && err == nil {
				connections[text] = parsed
			}
		}
		for _, name := range slices.Sorted(maps.Keys(connections)) {
			index := slices.IndexFunc(probes, func(p *probe) bool { return p.Name == name && p.task.try.Dir == t.try.Dir })
			if index < 0 {
				probes = append(probes, &probe{Name: name, Connection: connections[name], task: t})
			} else if isSQLConnection(t, name) && !isSQLConnection(probes[index].task, name) {
				probes[index].task = t // Its interpreter has the driver.
			}
		}
	}
	return probes
}

func isSQLConnection(t *task, name string) bool {
	return (t.Action == "sql" || t.Action == "load") && t.try.String("conn") == name
}
