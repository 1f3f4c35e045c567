package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"dagc/spec/ir"
	"dagc/stdlib/actions/sql/script"
	"dagc/stdlib/value"
)

// mysqlUnknownZoneCode is the server error number ER_UNKNOWN_TIME_ZONE.
const mysqlUnknownZoneCode = 1298

// usesTimes reports whether the task interpolates a time or declares one in its output.
func (m *mysql) usesTimes() bool {
	return m.try.Output != nil && m.try.Output.Contains(ir.KindTime) || containsTime(m.try.Template("sql"))
}

func containsTime(v value.Value) bool {
	switch v := v.(type) {
	case time.Time:
		return true
	case value.Template:
		return slices.ContainsFunc(v.Interpolations, containsTime)
	case []value.Value:
		return slices.ContainsFunc(v, containsTime)
	}
	return false
}

// setDagZone gives the session the dag's timezone, so that one literal is both the dag's wall-clock time in a DATE or
// DATETIME column and the correct instant in a TIMESTAMP column. A server without time zone tables knows only its
// SYSTEM zone and fixed offsets; with an offset, adjustOffset emulates daylight saving time.
func (m *mysql) setDagZone(ctx context.Context) error {
	err := m.setZone(ctx, m.try.Location.String(), m.try.Location)
	if serverErr, ok := errors.AsType[*driver.MySQLError](err); !ok || serverErr.Number != mysqlUnknownZoneCode {
		return err
	}
	if err := m.setZone(ctx, "SYSTEM", nil); err != nil {
		return err
	}
	if err := m.resolveLocation(ctx, "SYSTEM"); err != nil || m.location == m.try.Location {
		return err
	}
	m.emulatesDagZone = true
	return m.setOffset(ctx, m.try.Now.In(m.try.Location))
}

func (m *mysql) setZone(ctx context.Context, zoneName string, location *time.Location) error {
	m.zoneName = zoneName
	m.location = location
	_, err := m.conn.ExecContext(ctx, "SET time_zone = '"+zoneName+"'")
	return err
}

// setOffset sets the session's time zone to the UTC offset of instant.
func (m *mysql) setOffset(ctx context.Context, instant time.Time) error {
	zoneName := instant.Format("-07:00")
	if zoneName == m.zoneName {
		return nil
	}
	_, offset := instant.Zone()
	return m.setZone(ctx, zoneName, time.FixedZone("", offset))
}

// adjustOffset sets an emulated zone to the offset that applies to the times in statement.
func (m *mysql) adjustOffset(ctx context.Context, statement script.Statement) error {
	instants := statement.Times
	if statement.ReadsClock {
		instants = append(slices.Clip(instants), m.try.Now.In(m.try.Location))
	}
	if !m.emulatesDagZone || len(instants) == 0 {
		return nil
	}
	offset := instants[0].Format("-07:00")
	if slices.ContainsFunc(instants, func(instant time.Time) bool { return instant.Format("-07:00") != offset }) {
		fmt.Fprintf(m.try.Log, "warning: the next statement has times at several UTC offsets, and the server has no rules for %s, "+
			"so TIMESTAMP values and NOW() use %s; load the rules with mysql_tzinfo_to_sql\n", m.try.Location, offset)
	}
	return m.setOffset(ctx, instants[0])
}

// resolveLocation sets location to the session's time zone, zoneName.
//
// The server does not report the IANA name of its default zone, SYSTEM. That zone is taken to be the dag's if their
// offsets agree throughout the coming year. Otherwise the session is set to the server's current offset, which
// leaves NOW() unchanged and makes the conversion of every TIMESTAMP exact.
func (m *mysql) resolveLocation(ctx context.Context, zoneName string) error {
	m.zoneName = zoneName
	m.emulatesDagZone = false
	if location, err := time.LoadLocation(zoneName); err == nil {
		m.location = location
		return nil
	}
	var offsets []int
	matchesDag := zoneName == "SYSTEM"
	for month := 0; month < 12; month += 2 {
		instant := m.try.Now.AddDate(0, month, 0)
		offset, err := m.queryOffset(ctx, instant)
		if err != nil {
			return err
		}
		_, dagOffset := instant.In(m.try.Location).Zone()
		matchesDag = matchesDag && offset == dagOffset
		offsets = append(offsets, offset)
	}
	if matchesDag {
		m.location = m.try.Location
		return nil
	}
	m.location = time.FixedZone("", offsets[0])
	if slices.Min(offsets) == slices.Max(offsets) {
		return nil
	}
	return m.setOffset(ctx, m.try.Now.In(m.location))
}

// queryOffset returns the session's offset from UTC at instant, in seconds.
func (m *mysql) queryOffset(ctx context.Context, instant time.Time) (offset int, err error) {
	query := fmt.Sprintf("SELECT TIMESTAMPDIFF(SECOND, '1970-01-01', FROM_UNIXTIME(%d)) - %[1]d", instant.Unix())
	err = m.conn.QueryRowContext(ctx, query).Scan(&offset)
	return offset, err
}
