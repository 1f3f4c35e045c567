package sql

import (
	"bufio"
	"context"
	_ "embed" // The Python source is embedded in the binary.
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"

	"dagc/stdlib/action"
	"dagc/stdlib/actions/sql/script"
	"dagc/stdlib/conn"
	"dagc/stdlib/pythonenv"
)

var (
	//go:embed python/dagc_drivers.py
	driversCode string
	//go:embed python/dagc_session.py
	sessionCode string
)

// bootstrapCode runs driversCode and sessionCode from the process's input. It removes the working directory from
// sys.path, where a file such as duckdb.py would shadow a driver.
const bootstrapCode = `import sys
sys.path = [path for path in sys.path if path]
with open(3, "rb") as file: drivers_code, session_code = file.read().split(b"\0")
drivers = sys.modules["dagc_drivers"] = type(sys)("dagc_drivers")
exec(drivers_code, vars(drivers))
exec(session_code)`

// driverDialects maps each connection type that has a Python driver to its dialect.
var driverDialects = map[string]script.Dialect{
	"duckdb": script.DuckDB, "snowflake": script.Snowflake, "databricks": script.Databricks, "trino": script.Trino,
	"gcpbigquery": script.BigQuery, "google_cloud_platform": script.BigQuery,
	"clickhouse": script.ClickHouse, "mssql": script.SQLServer,
}

// driverModules maps each dialect of driverDialects to the module_name of its class in driversCode.
var driverModules = map[script.Dialect]string{
	script.DuckDB: "duckdb", script.Snowflake: "snowflake.connector", script.Databricks: "databricks.sql",
	script.Trino: "trino.dbapi", script.BigQuery: "google.cloud.bigquery.dbapi",
	script.ClickHouse: "clickhouse_connect.dbapi", script.SQLServer: "pymssql",
}

// listPrerequisites returns the Python driver of the try's `conn`, if that is known and needs one.
func listPrerequisites(try *action.Try) action.Prerequisites {
	c, err := try.Conn(connKey.Name)
	if err != nil || c == nil {
		return action.Prerequisites{}
	}
	dialect, hasDriver := driverDialects[c.Type]
	if !hasDriver {
		return action.Prerequisites{}
	}
	return action.Prerequisites{Python: &action.PythonProgram{Modules: []string{driverModules[dialect]}}}
}

// dbapi is a session in a Python process, which serves a DB-API connection over a socket.
type dbapi struct {
	dialect  script.Dialect
	channel  net.Conn
	requests *bufio.Writer
	replies  *json.Decoder
	// released is closed when channel is no longer used.
	released chan struct{}
	// exited is closed when the process has exited, and exitErr then describes how.
	exited  chan struct{}
	exitErr error
}

// driverReply is one line from the process. A request gets Columns and Rows, if it has any, and then Done or Error.
type driverReply struct {
	Columns  []string        `json:"columns"`
	Rows     [][]any         `json:"rows"`
	Done     bool            `json:"done"`
	Result   json.RawMessage `json:"result"`
	Error    string          `json:"error"`
	SQLState string          `json:"sql_state"`
}

func openDriver(ctx context.Context, try *action.Try, c *conn.Connection) (*dbapi, error) {
	command, err := pythonenv.NewCommand(ctx, try, "-u", "-c", bootstrapCode)
	if err != nil {
		return nil, err
	}
	d := &dbapi{dialect: driverDialects[c.Type], released: make(chan struct{}), exited: make(chan struct{})}
	channels := make(chan net.Conn, 1)
	command.Input = []byte(driversCode + "\x00" + sessionCode)
	command.ServeChannel = func(channel net.Conn) {
		channels <- channel
		<-d.released
	}
	go func() {
		defer close(d.exited)
		var exit action.Exit
		if exit, d.exitErr = try.Processes.Run(ctx, command); d.exitErr == nil {
			d.exitErr = fmt.Errorf("the driver's interpreter ended with %s", exit)
		}
	}()
	select {
	case d.channel = <-channels:
	case <-d.exited:
		return nil, d.exitErr
	}
	d.requests = bufio.NewWriter(d.channel)
	d.replies = json.NewDecoder(d.channel)
	d.replies.UseNumber()
	request := map[string]any{"method": "connect", "settings": c, "timezone": try.Location.String()}
	if _, err := d.callMethod(request, nil); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *dbapi) readMode(context.Context) (script.Mode, error) {
	return script.DefaultMode(d.dialect), nil
}

func (d *dbapi) execute(ctx context.Context, statement string, out *result) error {
	return d.executeBound(ctx, script.Statement{SQL: statement}, out)
}

// executeBound is execute for a statement with parameters. Cancelling ctx terminates the process.
func (d *dbapi) executeBound(ctx context.Context, statement script.Statement, out *result) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	parameters := make([]any, len(statement.Parameters))
	for i, parameter := range statement.Parameters {
		parameters[i] = encodeParameter(parameter)
	}
	rowCount, err := d.callMethod(map[string]any{
		"method": "execute", "segments": strings.Split(statement.SQL, script.ParameterMarker), "parameters": parameters,
		"is_write": statement.ReturnsRowCount, "returns_result": out != nil,
	}, out)
	if err != nil || out == nil || out.columns != nil {
		return err
	}
	return json.Unmarshal(rowCount, &out.rowCount)
}

func (d *dbapi) callMethod(request map[string]any, out *result) (json.RawMessage, error) {
	if err := json.NewEncoder(d.requests).Encode(request); err != nil {
		return nil, err
	}
	return d.readResult(out)
}

// readResult flushes the request, passes its rows to out, and returns its result.
func (d *dbapi) readResult(out *result) (json.RawMessage, error) {
	_ = d.requests.Flush() // If the process has exited, the read fails too.
	for {
		var reply driverReply
		if err := d.replies.Decode(&reply); err != nil {
			d.close()
			return nil, d.exitErr
		}
		switch {
		case reply.Error != "":
			return nil, attachSQLState(errors.New(reply.Error), reply.SQLState)
		case reply.Done:
			return reply.Result, nil
		case reply.Columns != nil:
			if err := out.setColumns(reply.Columns); err != nil {
				return nil, err
			}
		}
		for _, row := range reply.Rows {
			cells, err := decodeDriverCells(row)
			if err == nil {
				err = out.addRow(cells)
			}
			if err != nil {
				return nil, err
			}
		}
	}
}

// close waits for the process to exit, which releases its locks. It may be called more than once.
func (d *dbapi) close() {
	select {
	case <-d.released:
	default:
		_ = d.channel.Close()
		close(d.released)
	}
	<-d.exited
}
