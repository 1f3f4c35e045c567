package funcs

import (
	"errors"
	"fmt"
	"math"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/dbt"
	"dagc/stdlib/value"
)

// The limits of one evaluation of one expression.
const (
	// MaxSteps limits its time. A step is an operator or a name in one loop iteration, an element that a
	// function visits, or 16 bytes of text that it reads.
	MaxSteps = 50_000_000
	// MaxBytes limits the total size of the strings, lists and maps that it allocates.
	MaxBytes = 256 << 20
)

// Approximate costs of calls and values.
const (
	callSteps    = 6
	bytesPerStep = 16
	ElemBytes    = 32  // an element of a list
	EntryBytes   = 64  // an entry of a map
	MapBytes     = 256 // a map before its entries
)

var (
	errTooManySteps   = fmt.Errorf("the expression takes more than %d million steps; do this work in a task", MaxSteps/1_000_000)
	errTooManyBytes   = fmt.Errorf("the expression builds more than %d MiB of values; do this work in a task", MaxBytes>>20)
	errTooDeep        = fmt.Errorf("a value is nested more than %d levels deep", ir.MaxNesting)
	errOverflow       = errors.New("the result does not fit in a 64-bit int")
	errYearOutOfRange = errors.New("the result is outside the years 1 to 9999")
)

// Budget tracks the steps and bytes used by one evaluation, and provides the dag's timezone.
type Budget struct {
	Location *time.Location
	// Manifests is shared between evaluations. It may be nil.
	Manifests    *dbt.ManifestCache
	steps, bytes int
	patterns     map[string]*pattern
}

// Charge adds steps and bytes before the work is done, and fails if a limit is exceeded.
func (budget *Budget) Charge(steps, bytes int) error { return budget.ChargeEach(1, steps, bytes) }

// ChargeEach charges the same work count times.
func (budget *Budget) ChargeEach(count, steps, bytes int) error {
	switch {
	case count <= 0:
		return nil
	case steps > (MaxSteps-budget.steps)/count:
		return errTooManySteps
	case bytes > (MaxBytes-budget.bytes)/count:
		return errTooManyBytes
	}
	budget.steps += count * steps
	budget.bytes += count * bytes
	return nil
}

// chargeScan charges one pass over the outermost level of each value.
func (budget *Budget) chargeScan(values ...value.Value) error {
	steps := 0
	for _, v := range values {
		switch v := v.(type) {
		case string:
			steps += len(v) / bytesPerStep
		case list:
			steps += len(v)
		case record:
			steps += 8 * len(v)
		}
	}
	return budget.Charge(steps, 0)
}

// ChargeSize charges for serializing v. Values share their elements, so one that was cheap to build may
// still be very large.
func (budget *Budget) ChargeSize(v value.Value) error { return budget.chargeSizeAtDepth(v, 0) }

func (budget *Budget) chargeSizeAtDepth(v value.Value, depth int) error {
	if depth > ir.MaxNesting {
		return errTooDeep
	}
	var parts list
	bytes := 8
	switch v := v.(type) {
	case string:
		bytes += len(v)
	case value.Raw:
		bytes += len(v)
	case value.Ident:
		for _, part := range v {
			bytes += len(part)
		}
	case value.Template:
		for _, segment := range v.Text {
			bytes += len(segment)
		}
		parts = v.Interpolations
	case list:
		parts = v
	case record:
		for key, entry := range v {
			bytes += len(key)
			if err := budget.chargeSizeAtDepth(entry, depth+1); err != nil {
				return err
			}
		}
	}
	for _, part := range parts {
		if err := budget.chargeSizeAtDepth(part, depth+1); err != nil {
			return err
		}
	}
	return budget.Charge(1, bytes)
}

// Text calls value.Text after charging for the size of v.
func (budget *Budget) Text(v value.Value) (string, error) {
	if err := budget.ChargeSize(v); err != nil {
		return "", err
	}
	return value.Text(v)
}

// newList returns an empty list with capacity n.
func (budget *Budget) newList(n int) (list, error) {
	if err := budget.ChargeEach(n, 1, ElemBytes); err != nil {
		return nil, err
	}
	return make(list, 0, n), nil
}

// normalizeResult rejects a non-finite float or an out-of-range time, and converts a time to the dag's
// timezone.
func (budget *Budget) normalizeResult(v value.Value) (value.Value, error) {
	switch v := v.(type) {
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, errors.New("the result is not a finite number")
		}
	case time.Time:
		local := v.In(budget.Location)
		if year := local.Year(); year < 1 || year > 9999 {
			return nil, errYearOutOfRange
		}
		return local, nil
	}
	return v, nil
}
