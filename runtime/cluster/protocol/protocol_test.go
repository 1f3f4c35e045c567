package protocol

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/timetable"
	"dagc/stdlib/value"
)

func TestPack_RoundTripsValues(t *testing.T) {
	paris, err := timetable.Location("Europe/Paris")
	if err != nil {
		t.Fatal(err)
	}
	values := []value.Value{
		nil, true, 1, 1.0, 1e300, math.MinInt, 9007199254740993, "2026-01-01T00:00:00Z", "é\x00<",
		time.Date(2026, 10, 25, 0, 30, 0, 1, time.UTC).In(paris), 90 * time.Minute, value.Raw("a b"), value.Ident{"s", "t"},
		[]value.Value{}, map[string]value.Value{}, map[string]value.Value{"$time": "soon", "$$": 1, "$": []value.Value{time.Second}},
	}
	sent := worker.Workload{Task: &ir.Task{ID: "t"}, Env: eval.Env{
		Context: eval.Context{Params: map[string]value.Value{"p": values}}, Each: values, PreviousOutput: values,
		Tasks: map[string]eval.Result{"up": {Output: values, State: "success"}},
	}}
	var packed Workload
	data, err := json.Marshal(Pack(&sent, "/dags"))
	if err == nil {
		err = json.Unmarshal(data, &packed)
	}
	if actual := packed.Unpack(); err != nil || !reflect.DeepEqual(actual, &sent) {
		t.Errorf("%v\ngot  %#v\nwant %#v", err, actual.Env, sent.Env)
	}
}

func TestParseServer_RequiresTLSUnlessLoopback(t *testing.T) {
	for text, expected := range map[string]string{
		"http://127.0.0.1:8080/": "", "http://[::1]": "", "http://localhost": "", "https://example.com/dagc": "",
		"http://example.com": "unencrypted", "http://127.0.0.1.example.com": "unencrypted",
		"example.com:8080": "must be like", "https://me:hunter2@example.com": "without a login",
	} {
		_, err := ParseServer(text, false)
		if (err == nil) != (expected == "") || err != nil && (!strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: got %v, want %q", text, err, expected)
		}
	}
}
