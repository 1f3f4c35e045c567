package main

import "net"

// databaseServer is a database server on loopback that belongs to the soak.
type databaseServer interface {
	// getURL returns the value of DAGC_DB.
	getURL() string
	// getDataSource returns the arguments of sql.Open.
	getDataSource() (driver, source string)
	start() error
	// stop stops the server cleanly, or as in a crash.
	stop(isCrash bool) error
}

// startDatabase creates a database in dir and starts its server. It returns nil for SQLite.
func (o options) startDatabase(dir string) (databaseServer, error) {
	switch {
	case o.postgresDir != "":
		return startPostgres(o.postgresDir, dir)
	case o.mysqlProgram != "":
		return startMySQL(o.mysqlProgram, dir)
	}
	return nil, nil
}

func findFreePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}
