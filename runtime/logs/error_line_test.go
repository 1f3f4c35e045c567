package logs

import "testing"

func TestFindLastErrorLine_SelectsTheCause(t *testing.T) {
	for text, expected := range map[string]string{
		"validated: 0 error rows\nbash: line 2: psqll: command not found": "bash: line 2: psqll: command not found",
		"cat: orders.csv: No such file or directory\ncleaning up":         "cat: orders.csv: No such file or directory",
		"ERROR: disk full\r\nvalidated: 0 error rows\r\nerror count: 0":   "ERROR: disk full",
		"validated: 10 error rows":                                        "validated: 10 error rows",
		"finished with no error so far":                                   "",
	} {
		if actual := FindLastErrorLine(text); actual != expected {
			t.Errorf("%q: actual %q, expected %q", text, actual, expected)
		}
	}
}
