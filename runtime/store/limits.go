package store

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"

	"dagc/spec/ir"
)

const (
	// maxTaskIDBytes is the size of MySQL's column for a task id. Only nested groups can make an id longer.
	maxTaskIDBytes = 1500
	// packetReserveBytes is the part of max_allowed_packet that is reserved for the protocol's headers.
	packetReserveBytes = 1 << 10
)

// ReportOversizedDags returns an error report if tx cannot store one of dags, or one of the sources that it was compiled
// from, and otherwise "".
func (s *Store) ReportOversizedDags(ctx context.Context, tx *Tx, dags []*ir.Dag, sources map[string]string) (string, error) {
	if _, isMySQL := s.dialect.(mysqlDialect); !isMySQL || len(dags) == 0 {
		return "", nil
	}
	// A session keeps the value that the setting had when it connected, so only tx knows its own limit.
	packetBytes, err := tx.getPacketBytes(ctx)
	if err != nil {
		return "", err
	}
	maxValueBytes := *packetBytes - packetReserveBytes
	formatSizeReport := func(subject string, dag *ir.Dag) string {
		return fmt.Sprintf("error: %s is too large for the database's max_allowed_packet of %d bytes\n  --> %s\n"+
			"help: make it smaller, or raise max_allowed_packet and restart dagc\n", subject, *packetBytes, dag.Meta.Span)
	}
	for _, dag := range dags {
		if report := reportOversizedTaskID(dag); report != "" {
			return report, nil
		}
		for _, path := range dag.Meta.Files {
			if len(sources[path]) > maxValueBytes {
				return formatSizeReport("the file "+path, dag), nil
			}
		}
		if err := json.MarshalWrite(&limitedDiscarder{maxValueBytes}, dag); errors.Is(err, errSizeLimit) {
			return formatSizeReport("the compiled dag `"+dag.ID+"`", dag), nil
		} else if err != nil {
			return "", err
		}
	}
	return "", nil
}

// CheckPayloadSize returns an error if the database cannot store p.
func (s *Store) CheckPayloadSize(ctx context.Context, p Payload) error {
	requiredBytes := max(len(p.Masked), len(p.Sealed)) + packetReserveBytes
	if _, isMySQL := s.dialect.(mysqlDialect); !isMySQL || requiredBytes <= minPacketBytes {
		return nil
	}
	packetBytes, err := s.getPacketBytes(ctx)
	if err == nil && requiredBytes > *packetBytes {
		return fmt.Errorf("it needs %d bytes, and the database's max_allowed_packet is %d", requiredBytes, *packetBytes)
	}
	return err
}

func reportOversizedTaskID(dag *ir.Dag) string {
	for _, task := range dag.Tasks {
		if len(task.ID) > maxTaskIDBytes {
			return fmt.Sprintf("error: a task id of `%s` has %d bytes with its groups, and MySQL stores at most %d\n  --> %s\n"+
				"help: shorten the names of the task and its groups\n", dag.ID, len(task.ID), maxTaskIDBytes, task.Meta.Span)
		}
	}
	return ""
}

var errSizeLimit = errors.New("the size limit is exceeded")

// limitedDiscarder discards up to remainingBytes, and then returns errSizeLimit.
type limitedDiscarder struct{ remainingBytes int }

func (d *limitedDiscarder) Write(data []byte) (int, error) {
	d.remainingBytes -= len(data)
	if d.remainingBytes < 0 {
		return 0, errSizeLimit
	}
	return len(data), nil
}
