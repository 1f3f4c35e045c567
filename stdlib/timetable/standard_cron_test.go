package timetable_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	robfig "github.com/robfig/cron/v3"

	"dagc/spec/ir"
	"dagc/stdlib/timetable"
)

// generateField returns a standard cron field with values from low to high. It never lists every value, because
// Airflow and robfig/cron disagree on whether such a day field is restricted.
func generateField(random *rand.Rand, low, high int) string {
	start := low + 1 + random.IntN(high-low-1)
	end := start + 1 + random.IntN(high-start)
	step := 2 + random.IntN(high/2)
	forms := []string{
		"*", "*", fmt.Sprint(start), fmt.Sprintf("*/%d", step), fmt.Sprintf("%d/%d", start, step),
		fmt.Sprintf("%d-%d", start, end), fmt.Sprintf("%d-%d/%d", start, end, step), fmt.Sprintf("%d,%d", low, end),
	}
	return forms[random.IntN(len(forms))]
}

func TestCron_StepsLikeRobfigInUTC(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var fields []string
		for _, bounds := range [][2]int{{0, 59}, {0, 23}, {1, 31}, {1, 12}, {0, 6}} {
			fields = append(fields, generateField(random, bounds[0], bounds[1]))
		}
		text := strings.Join(fields, " ")
		reference, err := robfig.ParseStandard(text)
		if err != nil {
			t.Fatal(err)
		}
		start := mustParseTime("2023-01-01 00:00").Add(time.Duration(random.Int64N(int64(2000 * 24 * time.Hour))))
		table := newTimetable(t, ir.Schedule{Cron: text, Catchup: true})
		run := timetable.Run{LogicalDate: start}
		for i := range 20 {
			previous := run.LogicalDate
			expected := reference.Next(previous) // It is zero if the expression never fires, as is the run's date.
			run, _ = table.Next(run, start)
			if !run.LogicalDate.Equal(expected) {
				t.Fatalf("seed %d: %q after %v: actual %v, expected %v", seed, text, previous, run.LogicalDate, expected)
			}
			if expected.IsZero() {
				break
			}
			if i > 0 && !run.IntervalStart.Equal(previous) {
				t.Fatalf("seed %d: %q before %v: actual %v, expected %v", seed, text, expected, run.IntervalStart, previous)
			}
		}
	}
}

func TestValidateCron_RejectsMalformedItemsThatRobfigAccepts(t *testing.T) {
	for _, minute := range []string{"*-5", "+5", "?", "1,,2", "5-5", "5-05/2", "59/5"} {
		if timetable.ValidateCron(minute+" * * * *") == nil {
			t.Errorf("the minute %q was accepted", minute)
		}
	}
}
