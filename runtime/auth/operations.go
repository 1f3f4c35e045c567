package auth

import (
	"maps"
	"slices"
	"strings"
)

// ListAuditedOperations returns the sorted operations that an audit entry can have.
func ListAuditedOperations() []Operation {
	isRead := func(op Operation) bool { return op == Read || strings.HasSuffix(string(op), ".read") }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(requiredRoles)), isRead)
}
