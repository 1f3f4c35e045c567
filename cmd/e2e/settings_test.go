package e2e

import (
	"strings"
	"testing"
)

func TestServe_ReadsSettingsByPrecedence(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("dags/d.dag", "define stage = \"default\"\ndag d {\n  description = stage\n  @task a { bash = \"true\" }\n}")
	s.writeFile("dagc.yaml", "\ufeff# Settings\r\ndir: missing\r\naddr: invalid\r\nlog-format: invalid\r\nno-drain: false\r\n"+
		"drain-timeout: 1s\r\ntrusted-proxy: [127.0.0.1/32, 10.0.0.0/8]\r\ndefine: {stage: 007}\r\n")
	s.env = []string{"DAGC_CONFIG=dagc.yaml", "DAGC_LOG_FORMAT=text", "DAGC_ADDR=invalid"}
	s.startServer("dags")
	s.waitForValue("d=007", s.describeLoadedDags)
}

func TestServe_RejectsInvalidSettings(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ command, file, variable, expected string }{
		{"serve", "\nparalelism: 4", "", "dagc.yaml:2: unknown setting `paralelism`; did you mean `parallelism`?"},
		{"serve", "addr: a\naddr: b", "", "dagc.yaml:2: `addr` is already set at dagc.yaml:1"},
		{"serve", "addr:", "", "`addr` has no value"},
		{"serve", "addr: [a, b]", "", "`addr` takes a single value"},
		{"serve", "no-drain: yes", "", "expected true or false"},
		{"serve", "- addr", "", "expected lines of the form"},
		{"serve", "addr: 'a", "", "dagc.yaml is not valid YAML"},
		{"serve", "", "DAGC_PARALLELISM=many", "$DAGC_PARALLELISM: `parallelism` is not a valid int"},
		{"serve", "", "DAGC_DEFINE=a=1,2\nb", "--define b has no value"},
		{"serve", "dir: missing-directory\naddr: 127.0.0.1:0", "", "missing-directory"},
		{"worker", "parallelism: 4", "", "unknown setting `parallelism`"},
	} {
		cmd := newWorkspace(t, "dagc.yaml", c.file).newCommand("dagc", c.command, "--config=dagc.yaml")
		if c.variable != "" {
			cmd.Env = append(cmd.Env, c.variable)
		}
		if actual, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(actual), c.expected) {
			t.Errorf("%q with %q: actual %q, expected an error that contains %q", c.file, c.variable, actual, c.expected)
		}
	}
}
