package airflow

import "testing"

func TestTranslateSchedule_TranslatesCronListAndContinuous(t *testing.T) {
	cronList := &pythonValue{Kind: "list", Items: []*pythonValue{{Kind: "text", Text: "0 9 * * *"}, {Kind: "text", Text: "30 17 * * *"}}}
	for expected, described := range map[string]schedule{
		`["0 9 * * *", "30 17 * * *"]`: {Timetable: "MultipleCronTriggerTimetable", Timezone: "UTC", Every: cronList},
		`"@continuous"`:                {Timetable: "ContinuousTimetable", Timezone: "UTC"},
	} {
		d := newDag(newProject(Installation{}, Options{}).newFile(File{}, "sales.dag"), &Dag{ID: "sales", Schedule: described}, nil)
		d.translateSchedule()
		if actual := d.keys.get("schedule"); actual != expected || d.keys.get("timetable") != "" || len(d.report.Problems) > 0 {
			t.Errorf("%s: actual schedule %s with the problems %q, expected %s", described.Timetable, actual, d.report.Problems, expected)
		}
	}
}
