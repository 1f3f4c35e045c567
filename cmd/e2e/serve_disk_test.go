package e2e

import (
	"regexp"
	"runtime"
	"testing"

	"dagc/spec/testutil/testenv"
)

const serveDiskDags = `
dag verbose { @task t { bash = "echo first line; yes retrying" } }
dag other { @task t { bash = "seq 50000" } }
`

// serveDiskSetup puts the state directory on a tmpfs, and defines start_server and stop_server.
const serveDiskSetup = `
mkdir -p state && mount -t tmpfs -o size=24m tmpfs state || exit
start_server() {
  : > serve.log
  dagc serve . --addr=127.0.0.1:0 "$@" 2> serve.log & server=$!
  until grep -q msg=scheduling serve.log; do kill -0 $server || { cat serve.log; exit 1; }; sleep 0.05; done
}
stop_server() { kill $server; wait $server; echo "server exit code $?"; }
trap 'kill $server $worker 2> /dev/null' EXIT
`

func TestServe_SurvivesFullDisk(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("requires Linux mount namespaces")
	}
	const runBoth = `dagc dags trigger verbose --wait; dagc tasks why verbose t; dagc dags trigger other --wait; `
	const onlyVerboseFails = `failed.*cannot write the log: no space left.*success.*`
	for name, c := range map[string]struct{ script, expected string }{
		"a log fails only its task": {
			`start_server; ` + runBoth + `dagc tasks logs verbose t | sed -n '1p;$p'; stop_server`,
			onlyVerboseFails + `first line\ndagc: cannot write the log.*server exit code 0`,
		},
		"a worker's log fails only its task": {
			`start_server --nats=embedded --try-lease=4s; export DAGC_JOIN_TOKEN=$(dagc workers tokens create)
			DAGC_HOME=worker dagc worker --server $(grep -o 'http://127[0-9.:]*' serve.log | head -1) 2> worker.log & worker=$!
			` + runBoth + `kill $worker; wait $worker; stop_server`,
			onlyVerboseFails + `server exit code 0`,
		},
		"recovery commands use the reserve": {
			`start_server; dagc dags trigger other --wait; dagc dags trigger other --wait; stop_server
			rm -r state/logs state/state.db-shm; cat /dev/zero > state/filler
			dagc db clean --clean-before-timestamp 2100-01-01 && start_server && stop_server`,
			`Runs deleted: 1\nserver exit code 0`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const installHint = "install util-linux and allow user namespaces"
			w := newWorkspace(t, "disk.dag", serveDiskDags)
			unshare := testenv.RequireProgram(t, installHint, "unshare")
			if w.newCommand(unshare, "-rm", "true").Run() != nil {
				testenv.SkipMissing(t, "a mount namespace", installHint)
			}
			output, err := w.newCommand("timeout", "90", unshare, "-rm", "sh", "-c", serveDiskSetup+c.script).CombinedOutput()
			if err != nil || !regexp.MustCompile("(?s)"+c.expected).Match(output) {
				t.Errorf("error %v; expected output matching %s, actual:\n%s", err, c.expected, output)
			}
		})
	}
}
