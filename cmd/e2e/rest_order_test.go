package e2e

import (
	"slices"
	"strings"

	"github.com/google/uuid"
)

func checkOrderByID(s *restServer) {
	for _, listing := range []struct{ operation, args, field string }{
		{"get_task_instances", "sales first", "task_instances.*.id"},
		{"get_task_instances", "sales ~", "task_instances.*.id"},
		{"get_task_instances", "~ ~", "task_instances.*.id"},
		{"get_dag_versions", "~", "dag_versions.*.id"},
	} {
		for _, order := range []string{"id", "-id"} {
			actual := strings.Fields(s.get(listing.operation, listing.args+"?order_by="+order).getField(listing.field))
			expected := slices.Compact(slices.Sorted(slices.Values(actual)))
			if order == "-id" {
				slices.Reverse(expected)
			}
			if len(actual) < 4 || !slices.Equal(actual, expected) || uuid.Validate(actual[0]) != nil {
				s.t.Errorf("%s %s by %s: expected at least 4 distinct UUIDs in order, actual %v", listing.operation, listing.args, order, actual)
			}
		}
	}
}
