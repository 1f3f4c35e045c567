package timetable_test

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"iter"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dagc/spec/conformance"
	"dagc/spec/ir"
	"dagc/stdlib/timetable"
)

func takeRuns(runs iter.Seq[timetable.Run], n int) []timetable.Run {
	result := []timetable.Run{}
	for run := range runs {
		result = append(result, run)
		if len(result) == n {
			break
		}
	}
	return result
}

type scheduleCase struct {
	Name, Timetable, Schedule, Timezone, Suspect string
	StartDate                                    time.Time `json:"start_date"`
	EndDate                                      time.Time `json:"end_date"`
	Catchup                                      bool
	Now                                          time.Time
	Expect                                       []timetable.Run
}

// correction is the expected result where dagc deliberately differs from Airflow. testdata/corrections.py
// computes it by brute force, with Python's zoneinfo and croniter.
type correction struct {
	// Before is the tick before a trigger timetable's first run.
	Before time.Time
	// Ticks replaces the recorded runs: successive ticks, from the first logical date.
	Ticks []time.Time
}

func TestUpcoming_MatchesAirflow(t *testing.T) {
	var corrections map[string]correction
	data, err := os.ReadFile("testdata/corrections.json")
	if err == nil {
		err = json.Unmarshal(data, &corrections)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range conformance.ReadCases[scheduleCase](t, "schedules") {
		t.Run(c.Name, func(t *testing.T) {
			kind, mode, _ := strings.Cut(c.Timetable, "_")
			s := ir.Schedule{Cron: c.Schedule, Timezone: c.Timezone, StartDate: c.StartDate, EndDate: c.EndDate, Catchup: c.Catchup}
			if kind == "delta" {
				s.Cron = ""
				if s.Every, err = ir.ParseDuration(c.Schedule); err != nil {
					t.Fatal(err)
				}
			}
			expected := c.Expect
			corrected := corrections[c.Name]
			if needsCorrection := c.Suspect != "" || kind == "delta" && !c.Catchup; needsCorrection != (corrected.Ticks != nil) {
				t.Fatal("exactly the suspect cases and the durations without catch-up are corrected")
			}
			if corrected.Ticks != nil {
				expected = []timetable.Run{}
				for i := range len(corrected.Ticks) - 1 {
					start, end := corrected.Ticks[i], corrected.Ticks[i]
					if mode == "interval" {
						end = corrected.Ticks[i+1]
					}
					expected = append(expected, timetable.Run{LogicalDate: start, IntervalStart: start, IntervalEnd: end, RunAfter: end})
				}
			}
			s.Timetable = ir.IntervalTimetable
			if mode == "trigger" {
				s.Timetable = ir.TriggerTimetable
				previous := corrected.Before
				for i := range expected {
					expected[i].IntervalStart = previous
					previous = expected[i].LogicalDate
				}
			}
			if diff := cmp.Diff(expected, takeRuns(newTimetable(t, s).Upcoming(c.Now), 6)); diff != "" {
				t.Errorf("%s in %s (-expected +actual):\n%s", c.Schedule, c.Timezone, diff)
			}
		})
	}
}

// convertCondition converts a Go expression, in which & also binds tighter than |.
func convertCondition(node ast.Expr) ir.AssetCondition {
	switch n := ast.Unparen(node).(type) {
	case *ast.BinaryExpr:
		operands := []ir.AssetCondition{convertCondition(n.X), convertCondition(n.Y)}
		if n.Op == token.AND {
			return ir.AssetCondition{All: operands}
		}
		return ir.AssetCondition{Any: operands}
	default:
		return ir.AssetCondition{URI: n.(*ast.Ident).Name}
	}
}

func TestAssetCondition_MatchesAirflow(t *testing.T) {
	type assetCase struct {
		Condition string
		Updated   []string
		Expect    bool
	}
	for _, c := range conformance.ReadCases[assetCase](t, "assets") {
		node, err := parser.ParseExpr(c.Condition)
		if err != nil {
			t.Fatal(err)
		}
		if actual := timetable.IsSatisfied(convertCondition(node), func(uri string) bool { return slices.Contains(c.Updated, uri) }); actual != c.Expect {
			t.Errorf("%s with %v: actual %v", c.Condition, c.Updated, actual)
		}
	}
}

func newTimetable(t interface{ Fatal(...any) }, s ir.Schedule) *timetable.Timetable {
	table, err := timetable.New(s)
	if err != nil {
		t.Fatal(err)
	}
	return table
}
