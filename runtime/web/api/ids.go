package api

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// The columns that sort task instances and dag versions as their ids do.
const (
	instanceIDColumns = "r.id,i.task,i.map_index"
	versionIDColumns  = "created_at,hash"
)

// deriveUUID returns a deterministic UUID for name, since Airflow's IDs are UUIDs.
func deriveUUID(name string) string { return uuid.NewSHA1(uuid.Nil, []byte(name)).String() }

// deriveInstanceID returns a UUID that sorts by instanceIDColumns. dag is the version of the instance's run. Another
// version may have another task at the same index, so the UUID ends with a digest of the task's id.
func deriveInstanceID(i *service.Instance, dag *ir.Dag) string {
	taskIndex, _ := slices.BinarySearchFunc(dag.Tasks, i.ID, func(t *ir.Task, id string) int { return strings.Compare(t.ID, id) })
	return formatSortableUUID(fmt.Sprintf("%012x%05x%05x%x", i.RunRecordID, taskIndex, i.MapIndex+1, sha256.Sum256([]byte(i.ID))))
}

// deriveVersionID returns a UUID that sorts by versionIDColumns. v may be zero.
func deriveVersionID(v store.VersionInfo) string {
	return formatSortableUUID(fmt.Sprintf("%015x%015s", max(0, v.Created.UnixMicro()), v.Hash))
}

// formatSortableUUID returns a version 8 UUID that contains the first 30 of the hexadecimal digits, in their order.
func formatSortableUUID(digits string) string {
	return fmt.Sprintf("%s-%s-8%s-8%s-%s", digits[:8], digits[8:12], digits[12:15], digits[15:18], digits[18:30])
}
