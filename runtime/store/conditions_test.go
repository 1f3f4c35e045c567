package store

import (
	"context"
	"slices"
	"strings"
	"testing"
)

func getListingError[T any](_ T, err error) error { return err }

func TestConditions_AreValidForEveryField(t *testing.T) {
	s := newStore(t)
	isNumeric := func(field string) bool {
		return strings.HasSuffix(field, "_at") || strings.HasSuffix(field, "_date") || strings.HasSuffix(field, "_number") ||
			strings.HasPrefix(field, "has_") ||
			slices.Contains([]string{"id", "at", "run_after", "duration", "map_index", "is_scheduled"}, field)
	}
	for _, ctx := range []context.Context{t.Context(), WithScope(t.Context(), &Scope{Teams: []string{"a"}})} {
		check := func(fields fieldSet, list func(Conditions) error) {
			var conditions Conditions
			for field := range fields {
				operators, value := []Operator{Equal, NotEqual, Like, Contains, HasPrefix}, any("a")
				if isNumeric(field) {
					operators, value = []Operator{Equal, AtLeast, Below}, int64(1)
				}
				for _, operator := range operators {
					conditions = append(conditions, Condition{field, operator, []any{value, value}})
				}
			}
			if err := list(conditions); err != nil {
				t.Errorf("conditions on %v: %v", fields, err)
			}
		}
		check(buildRunFields("runs"), func(c Conditions) error { return getListingError(s.ListRuns(ctx, RunFilter{Conditions: c})) })
		check(buildDagFields(), func(c Conditions) error { return getListingError(s.ListDags(ctx, DagFilter{Conditions: c})) })
		check(buildInstanceFields(), func(c Conditions) error {
			return getListingError(s.SearchInstances(ctx, InstanceSearch{Conditions: c}))
		})
		check(buildXComFields(""), func(c Conditions) error {
			return getListingError(s.ListXComs(ctx, XComFilter{Conditions: c, Order: "-xcom_time"}))
		})
		check(buildApprovalFields(), func(c Conditions) error { return getListingError(s.ListApprovals(ctx, ApprovalFilter{Conditions: c})) })
		check(buildAuditFields(), func(c Conditions) error { return getListingError(s.ListAuditEntries(ctx, AuditFilter{Conditions: c})) })
	}
}

func TestConditions_MatchTheSameInMemoryAndInSQL(t *testing.T) {
	s := newStore(t)
	ids := []string{"a%c", "a.c", "a_c", "Abc", "xabc"}
	for _, id := range slices.Backward(ids) {
		addRun(t, s, id, "", baseDate)
	}
	for _, c := range []struct {
		operator Operator
		values   []any
		expected []string
	}{
		{Like, []any{"A_C"}, ids},
		{Like, []any{"x", "."}, []string{"a.c", "xabc"}},
		{Like, nil, []string{}},
		{Contains, []any{"_"}, []string{"a_c"}},
		{HasPrefix, []any{"a%", "A"}, []string{"a%c", "Abc"}},
		{Equal, []any{"abc", "a.c"}, []string{"a.c"}},
		{NotEqual, []any{"a%c", "a.c", "a_c"}, []string{"Abc", "xabc"}},
	} {
		conditions := Conditions{{"run_id", c.operator, c.values}}
		assertEqual(t, append([]string{}, listRunIDs(t, s, RunFilter{Conditions: conditions})...), c.expected)
		matches := conditions.NewMatcher()
		assertEqual(t, slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !matches(FieldValues{"run_id": id}) }), c.expected)
	}
}
