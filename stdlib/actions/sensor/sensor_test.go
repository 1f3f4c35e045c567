package sensor

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dagc/stdlib/action"
	"dagc/stdlib/action/actiontest"
	"dagc/stdlib/value"
)

func TestFile_MatchesGlobs(t *testing.T) {
	type list = []value.Value
	try := actiontest.NewTry(t, actiontest.Fields{})
	try.Dir = filepath.Join(try.Dir, "[a] b")
	for _, name := range []string{"in/b.csv", "in/a.csv", "in/.part.csv", "in/deep/é.csv", "in[1]/*.txt", "in[1]/x.txt"} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(try.Path(name)), 0o700), os.WriteFile(try.Path(name), nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		glob                     string
		interpolations, expected list
	}{
		{"in/*.csv", nil, list{"in/a.csv", "in/b.csv"}},
		{"./in/**/é.*", nil, list{"in/deep/é.csv"}},
		{"in/.part.csv", nil, list{"in/.part.csv"}},
		{"{{}}", list{"in/a.*"}, list{"in/a.csv"}},
		{"{{}}/{{}}.txt", list{"in[1]", "*"}, list{"in[1]/*.txt"}},
		{"{{}}/../in/deep", list{try.Path("in")}, list{try.Path("in/deep")}},
		{"in/*.tsv", nil, nil},
		{"later/*.csv", nil, nil},
	} {
		try.Fields["file"] = actiontest.Template(c.glob, c.interpolations...)
		actual, err := File().Run(t.Context(), try)
		if c.expected == nil && !errors.As(err, new(action.NotReady)) || c.expected != nil && !cmp.Equal(actual, c.expected) {
			t.Errorf("%s: actual %v (%v), expected %v", c.glob, actual, err, c.expected)
		}
	}
	for _, glob := range []string{"in/[a", "gs://bucket/key", "s3://*/key"} {
		if problems := File().Check(action.CallSite{Keys: map[string]*action.Operand{"file": actiontest.Operand(glob)}}); len(problems) != 1 {
			t.Errorf("%s: %v", glob, problems)
		}
	}
}

func TestTimeSensors_WaitUntilDueTime(t *testing.T) {
	start := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	dueTime := start.Add(time.Hour)
	for _, sensor := range []*action.Action{Until(), Delay()} {
		try := actiontest.NewTry(t, actiontest.Fields{"until": dueTime, "delay": time.Hour})
		try.FirstPokeTime = start
		try.Now = dueTime.Add(-time.Second)
		_, err := sensor.Run(t.Context(), try)
		if notReady, _ := errors.AsType[action.NotReady](err); !notReady.Until.Equal(dueTime) {
			t.Errorf("%s, a second early: %v", sensor.Name(), err)
		}
		try.Now = dueTime
		if _, err := sensor.Run(t.Context(), try); err != nil {
			t.Errorf("%s, on time: %v", sensor.Name(), err)
		}
	}
}
