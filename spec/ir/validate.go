package ir

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Validate returns the first violation of the rules that this package documents, or nil. It does not check
// the hash, nor what only other packages can check: action keys, expression code, cron and timezones.
func (d *Dag) Validate() error {
	if err := d.validate(); err != nil {
		return fmt.Errorf("dag %q: %w", d.ID, err)
	}
	return nil
}

func (d *Dag) validate() error {
	switch {
	case len(d.Tasks) > MaxTasks:
		return fmt.Errorf("it has %d tasks, and the limit is %d", len(d.Tasks), MaxTasks)
	case slices.Contains(d.Tasks, nil) || slices.Contains(d.Groups, nil):
		return errors.New("a task or group is null")
	}
	err := cmp.Or(
		validateID(d.ID),
		validateOneOf("fail_on", d.FailOn, FailOnAny, FailOnLeaves),
		validateNonNegative("max_active_runs", d.MaxActiveRuns),
		validateNonNegative("max_active_tasks", d.MaxActiveTasks),
		validateNonNegative("timeout", d.Timeout),
		validateNonNegative("deadline", d.Deadline),
		wrapError("schedule", d.Schedule.validate()),
		d.validateAssets(),
		validateSortedUnique("params", d.Params, func(p Param) string { return p.Name }),
		validateSortedUnique("groups", d.Groups, func(g *Group) string { return g.ID }),
		validateSortedUnique("tasks", d.Tasks, func(t *Task) string { return t.ID }),
		validateSortedUnique("pools", d.Pools, func(p Pool) string { return p.Name }),
		validateEach("pool", d.Pools, func(p Pool) (string, error) { return p.Name, p.validate() }),
		validateEach("param", d.Params, func(p Param) (string, error) { return p.Name, p.validate() }),
		validateEach("group", d.Groups, func(g *Group) (string, error) { return g.ID, d.validateParent(g) }),
	)
	if err != nil {
		return err
	}
	graph, err := NewGraph(d)
	if err != nil {
		return err
	}
	if repeatErr := graph.FindRepeatError(); repeatErr != nil {
		return repeatErr
	}
	v := &validator{Graph: graph, edgeBudget: 1_000_000}
	return cmp.Or(
		validateEach("group", d.Groups, func(g *Group) (string, error) { return g.ID, v.validateMapping(g.Map, g.Parent) }),
		validateEach("task", d.Tasks, func(t *Task) (string, error) { return t.ID, v.validateNode(t) }),
		v.validateWatchers(d.Assets),
		v.validateHooks("on_failure", d.Hooks.OnFailure),
		v.validateHooks("on_success", d.Hooks.OnSuccess),
		v.validateHooks("on_deadline", d.Hooks.OnDeadline),
		v.validateHooks("on_late", d.Hooks.OnLate),
	)
}

func (s *Schedule) validate() error {
	if countTrue(s.Cron != "", len(s.Crons) > 0, s.Every != 0, s.Once, s.Continuous) > 1 {
		return errors.New("only one of cron, crons, every, once and continuous may be set")
	}
	if s.Continuous && (s.Assets != nil || s.Catchup || s.Overlap != "") {
		return errors.New("continuous excludes assets, catchup and overlap")
	}
	if s.Timezone == "" {
		return errors.New("the timezone is empty")
	}
	for _, day := range s.SkipDates {
		if _, err := time.Parse(time.DateOnly, day); err != nil {
			return fmt.Errorf("skip_dates: %q is not a YYYY-MM-DD date", day)
		}
	}
	if !slices.IsSorted(s.SkipDates) {
		return errors.New("skip_dates is not sorted")
	}
	return cmp.Or(
		validateNonNegative("every", s.Every),
		validateOneOf("timetable", s.Timetable, TriggerTimetable, IntervalTimetable),
		validateOneOf("overlap", cmp.Or(s.Overlap, OverlapQueue), OverlapQueue, OverlapSkip, OverlapCancel),
		wrapError("assets", s.Assets.validate(0)),
		wrapError("late", s.Late.validate()),
	)
}

var errTooDeep = fmt.Errorf("it is nested deeper than the limit of %d levels", MaxNesting)

func (c *AssetCondition) validate(depth int) error {
	switch {
	case c == nil:
		return nil
	case depth > MaxNesting:
		return errTooDeep
	case countTrue(c.URI != "", len(c.All) > 0, len(c.Any) > 0) != 1:
		return errors.New("a condition needs exactly one of uri, all and any")
	}
	for _, part := range slices.Concat(c.All, c.Any) {
		if err := part.validate(depth + 1); err != nil {
			return err
		}
	}
	return nil
}

func (p *Param) validate() error {
	if len(p.Default) > 0 && !p.Default.IsValid() {
		return errors.New("its default is not JSON")
	}
	err := cmp.Or(validateID(p.Name), wrapError("type", p.Type.validate(0)), wrapError("where", p.Where.validate(0)))
	if err == nil && p.Type.Contains(KindSecret) && !p.HasEmptyDefault() {
		return errors.New("it is a secret, so its default cannot be stored in plain text")
	}
	return err
}

// validateParent checks the ancestors of g. Each id extends its parent's, so valid groups cannot form a
// cycle.
func (d *Dag) validateParent(g *Group) error {
	if d.Task(g.ID) != nil {
		return errors.New("a task has the same id")
	}
	if err := cmp.Or(validateNonNegative("group_retries", g.Retries), validateNonNegative("retry_delay", g.RetryDelay)); err != nil {
		return err
	}
	depth := 0
	for ancestor := g; ancestor != nil; ancestor = d.Group(ancestor.Parent) {
		depth++
		if depth > MaxNesting {
			return errTooDeep
		}
		if err := d.validateMember(ancestor.ID, ancestor.Parent); err != nil {
			return err
		}
	}
	return nil
}

func (d *Dag) validateMember(id, group string) error {
	switch {
	case group == "":
	case d.Group(group) == nil:
		return fmt.Errorf("its group %q does not exist", group)
	case !strings.HasPrefix(id, group+"."):
		return fmt.Errorf("its id does not start with that of its group, %q", group)
	}
	return validateID(id)
}

func (t *Type) validate(depth int) error {
	switch {
	case t == nil:
		return errors.New("a type is missing")
	case depth > MaxNesting:
		return errTooDeep
	case (t.Elem != nil) != (t.Kind == KindList || t.Kind == KindMap):
		return errors.New("a list or map, and nothing else, has an elem")
	case (len(t.Values) > 0) != (t.Kind == KindEnum):
		return errors.New("an enum, and nothing else, has values")
	case len(t.Fields) > 0 && t.Kind != KindRecord:
		return errors.New("only a record has fields")
	case t.Elem != nil:
		return t.Elem.validate(depth + 1)
	}
	for _, f := range t.Fields {
		if err := f.Type.validate(depth + 1); err != nil {
			return err
		}
	}
	return cmp.Or(validateOneOf("kind", t.Kind, allKinds...), validateUnique("fields", t.Fields, func(f Field) string { return f.Name }))
}

var allKinds = []Kind{
	KindAny, KindString, KindSecret, KindInt, KindFloat, KindBool,
	KindTime, KindDuration, KindList, KindMap, KindRecord, KindEnum,
}

func (e *Expr) validate(depth int) error {
	switch {
	case e == nil:
		return nil
	case depth > MaxNesting:
		return errTooDeep
	case countTrue(len(e.Value) > 0, e.Code != "", len(e.Parts) > 0) != 1:
		return errors.New("an expression needs exactly one of value, code and parts")
	case len(e.Value) > 0 && !e.Value.IsValid():
		return errors.New("its value is not JSON")
	}
	for _, part := range e.Parts {
		if part.Text != "" && part.Interpolation != nil {
			return errors.New("a part is text or an interpolation, not both")
		}
		if err := part.Interpolation.validate(depth + 1); err != nil {
			return err
		}
	}
	return nil
}

func validateID(id string) error {
	if id == "" || strings.ContainsFunc(id, unicode.IsControl) {
		return errors.New("an id must not be empty or contain control characters")
	}
	if !Addressable(id) {
		return fmt.Errorf("%q cannot be an id, since a URL cannot contain it", id)
	}
	return nil
}

// Addressable reports whether id can be a segment of a URL path, as the UI and the API require.
func Addressable(id string) bool { return id != "." && id != ".." && id != "/" }

// wrapError prefixes err with location. It returns nil if err is nil.
func wrapError(location string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", location, err)
	}
	return nil
}

// validateEach returns the first error of check, prefixed with label and the name that check returns.
func validateEach[T any](label string, items []T, check func(T) (string, error)) error {
	for _, item := range items {
		if name, err := check(item); err != nil {
			return fmt.Errorf("%s %q: %w", label, name, err)
		}
	}
	return nil
}

func countTrue(conditions ...bool) (n int) {
	for _, condition := range conditions {
		if condition {
			n++
		}
	}
	return n
}

func validateOneOf[S ~string](key string, value S, allowed ...S) error {
	if !slices.Contains(allowed, value) {
		return fmt.Errorf("%s is %q, and must be %s", key, value, EnumOf(allowed...))
	}
	return nil
}

func validateNonNegative[N int | Duration](key string, n N) error {
	if n < 0 {
		return fmt.Errorf("%s is %v, and must not be negative", key, n)
	}
	return nil
}

// validateSortedUnique checks that items is sorted by name, and has no duplicate name.
func validateSortedUnique[T any](listName string, items []T, name func(T) string) error {
	for i := 1; i < len(items); i++ {
		if previous, next := name(items[i-1]), name(items[i]); previous == next {
			return fmt.Errorf("%s has %q twice", listName, next)
		} else if previous > next {
			return fmt.Errorf("%s is not sorted: %q comes before %q", listName, previous, next)
		}
	}
	return nil
}

func validateSortedNames(listName string, names []string) error {
	return validateSortedUnique(listName, names, func(name string) string { return name })
}

func validateUnique[T any](listName string, items []T, name func(T) string) error {
	if len(items) > 1 {
		items = slices.Clone(items)
		sortBy(items, name)
	}
	return validateSortedUnique(listName, items, name)
}
