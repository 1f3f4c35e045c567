package e2e

import (
	"path"
	"path/filepath"
	"strings"
	"testing"

	"dagc/spec/testutil/testenv"
	"dagc/spec/testutil/tests3"
)

func testLogStore(t *testing.T, server *tests3.Server) {
	s := newServeFixture(t)
	s.env = []string{"AWS_EC2_METADATA_DISABLED=true"}
	s.runShell("dagc connections add lake --conn-uri '" + server.ConnURI() + "'")
	s.runShell("dagc connections add wrong --conn-uri '" + strings.Replace(server.ConnURI(), tests3.SecretKey, "wrong-key", 1) + "'")
	server.CreateBucket(t, "logs")
	s.writeFile("dags/d.dag", `dag d { @task t { bash = "echo try {{ try_number }}; seq 500000" } }`)
	listLogFiles := func() string {
		var names []string
		for _, file := range testenv.Must(filepath.Glob(filepath.Join(s.dir, "state/logs/*/t.*.log"))) {
			names = append(names, "local:"+filepath.Base(file))
		}
		for _, key := range server.ListKeys(t, "logs") {
			names = append(names, "s3:"+path.Base(key))
		}
		return strings.Join(names, " ")
	}
	assertLogIsWhole := func(try string) {
		s.runShell("dagc tasks logs d first t --try " + try + " >log; grep -x 'try " + try + "' log; " +
			"seq 500000 >expected; grep -x '[0-9][0-9]*' log | cmp - expected")
	}

	// The upload is rejected, so the log must stay in the state directory.
	s.startServer("dags", "--log-store=s3://logs/prefix", "--log-store-conn=wrong")
	s.runShell("dagc dags trigger d --run-id first")
	s.waitForLog("SignatureDoesNotMatch")
	assertLogIsWhole("1")
	s.requireNoError(s.process.Process.Kill())
	_ = s.process.Wait()

	s.startServer("dags", "--log-store=s3://logs/prefix", "--log-store-conn=lake")
	s.waitForValue("s3:t.1.log", listLogFiles)
	assertLogIsWhole("1")

	s.runShell("dagc tasks clear d first t --yes")
	s.waitForValue("s3:t.1.log s3:t.2.log", listLogFiles)
	assertLogIsWhole("1")
	assertLogIsWhole("2")

	s.runShell("dagc dags delete d --yes")
	s.waitForValue("", listLogFiles)
}
