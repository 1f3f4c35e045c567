package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// postgres is the databaseServer of PostgreSQL.
type postgres struct {
	programDir, dataDir string
	port                int
	// credential is the user postgres if the soak runs as root, which PostgreSQL rejects.
	credential *syscall.Credential
}

// startPostgres creates a database in dir with the programs in programDir, and starts its server.
func startPostgres(programDir, dir string) (*postgres, error) {
	port, err := findFreePort()
	if err != nil {
		return nil, err
	}
	p := &postgres{programDir: programDir, port: port}
	p.dataDir, err = filepath.Abs(filepath.Join(dir, "postgres"))
	if err := errors.Join(err, os.Mkdir(p.dataDir, 0o700), p.dropPrivileges()); err != nil {
		return nil, err
	}
	if err := p.runProgram("initdb", "--username=soak", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"); err != nil {
		return nil, err
	}
	return p, p.start()
}

func (p *postgres) dropPrivileges() error {
	if os.Geteuid() != 0 {
		return nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		return err
	}
	uid, uidErr := strconv.Atoi(account.Uid)
	gid, gidErr := strconv.Atoi(account.Gid)
	p.credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return errors.Join(uidErr, gidErr, os.Chown(p.dataDir, uid, gid), os.Chmod(filepath.Dir(p.dataDir), 0o711))
}

func (p *postgres) getURL() string {
	return fmt.Sprintf("postgres://soak@127.0.0.1:%d/postgres?sslmode=disable", p.port)
}

func (p *postgres) getDataSource() (driver, source string) { return "pgx", p.getURL() }

func (p *postgres) start() error {
	return p.runProgram("pg_ctl", "start", "--wait", "--log=server.log", fmt.Sprintf("--options=-p %d -h 127.0.0.1 -k ''", p.port))
}

func (p *postgres) stop(isCrash bool) error {
	mode := "fast"
	if isCrash {
		mode = "immediate"
	}
	return p.runProgram("pg_ctl", "stop", "--wait", "--mode="+mode)
}

func (p *postgres) runProgram(name string, args ...string) error {
	cmd := exec.Command(filepath.Join(p.programDir, name), append(args, "--pgdata="+p.dataDir)...)
	cmd.Dir = p.dataDir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.credential}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, output)
	}
	return nil
}
