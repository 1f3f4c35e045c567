package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	_ "github.com/go-sql-driver/mysql"
)

// mysqlInitSQL runs at each start of the server.
const mysqlInitSQL = `CREATE DATABASE IF NOT EXISTS soak;
CREATE USER IF NOT EXISTS soak@'127.0.0.1' IDENTIFIED BY 'soak';
GRANT ALL ON soak.* TO soak@'127.0.0.1';
`

// mysql is the databaseServer of MySQL and MariaDB.
type mysql struct {
	program, dir string
	port         int
	process      *os.Process
	// exited is closed when process has ended.
	exited chan struct{}
}

// startMySQL creates a database in dir, and starts program, which is mysqld or mariadbd.
func startMySQL(program, dir string) (*mysql, error) {
	m := &mysql{program: program}
	var portErr, pathErr error
	m.port, portErr = findFreePort()
	m.dir, pathErr = filepath.Abs(dir)
	if err := errors.Join(portErr, pathErr, os.WriteFile(filepath.Join(dir, "init.sql"), []byte(mysqlInitSQL), 0o600)); err != nil {
		return nil, err
	}
	initialize := m.newCommand(program, "--initialize-insecure")
	if filepath.Base(program) == "mariadbd" {
		initialize = m.newCommand("mariadb-install-db", "--skip-test-db")
	}
	if output, err := initialize.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", initialize.Path, err, output)
	}
	return m, m.start()
}

func (m *mysql) newCommand(program string, args ...string) *exec.Cmd {
	flags := []string{"--no-defaults", "--datadir=" + filepath.Join(m.dir, "mysql")}
	if os.Geteuid() == 0 {
		flags = append(flags, "--user=root")
	}
	return exec.Command(program, append(flags, args...)...)
}

func (m *mysql) getURL() string { return fmt.Sprintf("mysql://soak:soak@127.0.0.1:%d/soak", m.port) }

func (m *mysql) getDataSource() (driver, source string) {
	return "mysql", fmt.Sprintf("soak:soak@tcp(127.0.0.1:%d)/soak", m.port)
}

func (m *mysql) start() error {
	logPath := filepath.Join(m.dir, "mysql.log")
	cmd := m.newCommand(m.program, "--init-file="+filepath.Join(m.dir, "init.sql"), "--log-error="+logPath, "--socket=socket",
		"--bind-address=127.0.0.1", fmt.Sprintf("--port=%d", m.port), "--skip-name-resolve", "--loose-mysqlx=OFF", "--max-allowed-packet=64M")
	db, err := sql.Open(m.getDataSource())
	if err != nil {
		return err
	}
	defer db.Close()
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	m.process = cmd.Process
	m.exited = exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // Its log has the cause of a failure.
	}()
	for db.PingContext(context.Background()) != nil {
		select {
		case <-exited:
			return fmt.Errorf("%s exited during startup; see %s", m.program, logPath)
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}

func (m *mysql) stop(isCrash bool) error {
	signal := syscall.SIGTERM
	if isCrash {
		signal = syscall.SIGKILL
	}
	err := m.process.Signal(signal)
	<-m.exited
	return err
}
