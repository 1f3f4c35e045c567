package http

import (
	"io"
	"net/http"
	"os"
	"testing"

	"dagc/spec/testutil/testenv"
	"dagc/stdlib/value"
)

func TestItems_SavesDecimalsExactly(t *testing.T) {
	url := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "\ufeff"+`{"errors": [], "result": {"data": [
			{"id": 1,
			 "amount": 12345678901234567.891},
			{"name": "<\u00e9\ud83d", "amount": 1.000000000000000001}]}}`)
	})
	for expected, selectItems := range map[string]func(data list) list{
		`{"amount":12345678901234567.891,"id":1}` + "\n" +
			`{"amount":1.000000000000000001,"name":"<é` + "\ufffd\"}\n": func(data list) list { return data },
		"1\n": func(data list) list { return list{data[0].(record)["id"]} },
	} {
		try := newTry(t, record{"items": true, "max_pages": 1, "save_to": "items.jsonl"}, url)
		try.EvaluateCallback = func(_ string, reply value.Value) (value.Value, error) {
			return selectItems(reply.(record)["body"].(record)["result"].(record)["data"].(list)), nil
		}
		testenv.Must(runTask(t.Context(), try))
		if actual := string(testenv.Must(os.ReadFile(try.Path("items.jsonl")))); actual != expected {
			t.Errorf("actual %q, expected %q", actual, expected)
		}
	}
}
