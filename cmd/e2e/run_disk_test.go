package e2e

import (
	"regexp"
	"runtime"
	"testing"

	"dagc/spec/testutil/testenv"
)

const diskDag = `
dag disk {
  param fill: "nothing" | "then_store" | "then_log" = "nothing"

  @task first -> int { bash = "echo kept; echo 1" }
  @task filler {
    bash = "if test {{ params.fill }} != nothing && mkdir once; then cat /dev/zero > state/ballast 2> /dev/null || true; if test {{ params.fill }} = then_log; then seq 10000; fi; fi"
  }
  @task last { bash = "touch last" }
  first >> filler >> last
}
`

// TestRun_HandlesFullOrReadOnlyDisk puts the state directory on a small tmpfs.
func TestRun_HandlesFullOrReadOnlyDisk(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it needs Linux's mount namespaces")
	}
	const showHistory = `dagc runs show disk; dagc tasks logs disk first; `
	const historyPattern = `first +success +1 +\S+ +1\n.*kept\n`
	for name, c := range map[string]struct{ script, expected string }{
		"the store fills it": {
			`dagc run disk.dag -p fill=then_store; echo status $?; ls last; ` + showHistory + `rm state/ballast; dagc run disk.dag --resume`,
			`run has stopped: cannot write \S+state.db: the disk is full.*--resume\nstatus 1\nls: .*` + historyPattern + `.*keeping 1 success.*disk: success`,
		},
		"a log fills it": {
			`dagc run disk.dag -p fill=then_log; echo status $?; ls last; ` + showHistory + `rm state/ballast; dagc run disk.dag --resume`,
			`(cannot write the log: .*no space left|the disk is full).*status 1\nls: .*` + historyPattern + `.*keeping 1 success.*disk: success`,
		},
		"it is full from the start": {
			`dagc run disk.dag; rm last state/state.db-shm; cat /dev/zero > state/ballast; dagc run disk.dag; echo status $?; ls last; ` + showHistory,
			`dagc: cannot \w+ \S+state.db: the disk is full.*status 1\nls: .*` + historyPattern,
		},
		"it is a read-only copy": {
			`dagc run disk.dag; rm state/state.db-*; mount -o remount,ro state; ` + showHistory, historyPattern,
		},
		"it is read-only": {
			`dagc run disk.dag; rm last; mount -o remount,ro state; dagc run disk.dag; echo status $?; ls last; ` + showHistory,
			`dagc: cannot .*read-only.*status 1\nls: .*` + historyPattern,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const installHint = "install util-linux and allow user namespaces"
			w := newWorkspace(t, "disk.dag", diskDag)
			unshare := testenv.RequireProgram(t, installHint, "unshare")
			const mount = "mkdir -p state && mount -t tmpfs -o size=2m tmpfs state || exit; "
			if w.newCommand(unshare, "-rm", "sh", "-c", mount).Run() != nil {
				testenv.SkipMissing(t, "a mount namespace", installHint)
			}
			out, err := w.newCommand(unshare, "-rm", "sh", "-c", mount+c.script).CombinedOutput()
			if err != nil || !regexp.MustCompile("(?s)"+c.expected).Match(out) {
				t.Errorf("%v; the output does not match %s:\n%s", err, c.expected, out)
			}
		})
	}
}
