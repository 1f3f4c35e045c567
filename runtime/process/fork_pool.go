package process

import (
	"context"
	"fmt"
	"os/exec"
	"sync"
	"time"

	"dagc/stdlib/action"
)

const (
	// forkServerIdleTimeout is how long a fork server runs without a try.
	forkServerIdleTimeout = 5 * time.Minute
	// maxForkServers bounds the memory of a runner's fork servers.
	maxForkServers = 8
)

// forkPool manages a runner's fork servers.
type forkPool struct {
	idleTimeout time.Duration

	mutex sync.Mutex
	// servers contains the servers that accept new tries, by key. A removed server stops after its last try.
	servers map[string]*forkServer
}

// buildServerKey returns a hash of everything that determines the state of a server for child.
func buildServerKey(child *exec.Cmd, env []string, preload *action.Preload) string {
	interpreterArgs := child.Args[:len(child.Args)-1]
	return hashID(fmt.Sprintf("%q %q %+v %q %q %q %s",
		child.Path, interpreterArgs, child.SysProcAttr.Credential, child.Dir, env, preload.Modules, preload.Setup))
}

// acquire returns a server for child with the environment env, once its imports have ended, perhaps with a loadErr.
// The caller must release it.
func (p *forkPool) acquire(ctx context.Context, child *exec.Cmd, env []string, preload *action.Preload) (*forkServer, error) {
	for isReplacement := false; ; isReplacement = true {
		server, isNew, err := p.findOrStartServer(child, env, preload)
		if err != nil {
			return nil, err
		}
		select {
		case <-server.loaded:
		case <-ctx.Done():
			p.release(server)
			return nil, context.Cause(ctx)
		}
		if isNew || isReplacement || !server.isStale(p.idleTimeout) {
			return server, nil
		}
		p.discard(server)
	}
}

func (p *forkPool) findOrStartServer(child *exec.Cmd, env []string, preload *action.Preload) (_ *forkServer, isNew bool, err error) {
	key := buildServerKey(child, env, preload)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	server, exists := p.servers[key]
	if !exists {
		if len(p.servers) >= maxForkServers && !p.evictIdleServer() {
			return nil, false, fmt.Errorf("all %d fork servers are in use by other tasks", maxForkServers)
		}
		if server, err = startForkServer(child, env, preload); err != nil {
			return nil, false, err
		}
		server.key = key
		server.idleTimer = time.AfterFunc(p.idleTimeout, func() { p.removeIfIdle(server) })
		p.servers[key] = server
	}
	server.userCount++
	return server, !exists, nil
}

// release ends one use of server.
func (p *forkPool) release(server *forkServer) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	server.userCount--
	server.releaseTime = time.Now()
	server.idleTimer.Reset(p.idleTimeout)
	if server.userCount == 0 && (p.servers[server.key] != server || !isClosed(server.loaded)) {
		p.removeServer(server)
	}
}

// discard is release for a server that must get no new try.
func (p *forkPool) discard(server *forkServer) {
	p.mutex.Lock()
	p.removeServer(server)
	p.mutex.Unlock()
	p.release(server)
}

func (p *forkPool) removeIfIdle(server *forkServer) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if server.userCount == 0 {
		p.removeServer(server)
	}
}

// evictIdleServer removes the least recently used idle server, and reports whether there was one.
// The caller must hold the mutex.
func (p *forkPool) evictIdleServer() bool {
	var oldest *forkServer
	for _, server := range p.servers {
		if server.userCount == 0 && (oldest == nil || server.releaseTime.Before(oldest.releaseTime)) {
			oldest = server
		}
	}
	if oldest != nil {
		p.removeServer(oldest)
	}
	return oldest != nil
}

// removeServer removes server from the pool, and stops it if it is idle. The caller must hold the mutex.
func (p *forkPool) removeServer(server *forkServer) {
	if p.servers[server.key] == server {
		delete(p.servers, server.key)
	}
	if server.userCount == 0 {
		server.idleTimer.Stop()
		server.stop()
	}
}
