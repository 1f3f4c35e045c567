package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dagc/runtime/home"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

func listPageWorkloads() []workload {
	return []workload{{"pages", "every page and list endpoint, with 10,000 dags and 1,000,000 task instances", benchmarkPages}}
}

// expandPaths returns prefix joined with each of the space-separated suffixes. The suffix "." gives prefix itself.
func expandPaths(prefix, suffixes string) (paths []string) {
	for suffix := range strings.FieldsSeq(suffixes) {
		paths = append(paths, prefix+strings.TrimPrefix(suffix, "."))
	}
	return paths
}

// pageGroup is a set of URL paths, each of which must respond within limit.
type pageGroup struct {
	title string
	limit time.Duration
	paths [][]string
}

func listPageGroups() []pageGroup {
	const (
		pageLimit   = 100 * time.Millisecond
		dagTabs     = ". /runs /durations /durations?sort=change /calendar /backfills /source /docs /trigger /backfill "
		runTabs     = "/tasks /timeline /details /cancel "
		allElements = "/clear /mark?state=success /mark?state=failed /tasks/share?state=success&page=990 /tasks/share?q=777 "
	)
	return []pageGroup{
		{"pages", pageLimit, [][]string{
			expandPaths("/", ". ?page=200 ?q=d99 ?tag=team7 ?show=failing ?show=paused runs runs?state=failed runs?state=success runs?state=running runs?state=late runs?page=2000"),
			expandPaths("/", "failures pools/tasks approvals errors assets assets?q=99 assets/s3:%2F%2Flake%2F7 pools workers variables connections users audit account"),
			expandPaths("/", "schedule schedule?q=d99 audit?dag=d0&run=run0&task=t5 audit?user=bench&operation=run.trigger&from=2023-01-01"),
			expandPaths("/dags/d0", "/calendar?month=2024-03&day=5 /source?diff=1 /graph?q=t5"),
			expandPaths("/", "assets?show=late rebuilds watchers deferred deferred?show=sensors teams deployments ?team=finance"),
			expandPaths("/dags/d0", dagTabs+"/graph ?runs=200 /runs?state=failed"),
			expandPaths("/dags/d0/runs/run0", runTabs+". /clear /mark?state=failed /tasks/t5 /tasks/t5/details"),
		}},
		{"list endpoints", pageLimit, [][]string{
			expandPaths("/api/v2/", "dags dags?offset=9950 dags?tags=team7 dags?last_dag_run_state=failed dagTags importErrors assets assets/events backfills?dag_id=d0 pools variables connections users audit"),
			expandPaths("/api/v2/dags/d0", "/tasks /dagVersions /dagRuns /dagRuns?order_by=-logical_date /dagRuns/run0/taskInstances /dagRuns/~/taskInstances /dagRuns/run0/taskInstances/t5/xcomEntries"),
			expandPaths("/api/v2/dags/~/dagRuns", ". ?state=failed ?order_by=-start_date /~/taskInstances /~/taskInstances?state=failed /~/hitlDetails"),
			expandPaths("/api/v2/dags/~/dagRuns/~/taskInstances?order_by=", "task_id -task_id try_number -try_number map_index -map_index state -start_date -end_date -logical_date -run_after"),
		}},
		{"statistics of every dag", time.Second, [][]string{expandPaths("/", "metrics api/v2/dagStats api/v2/dagBundles")}},
		{"a dag of 1,000 tasks", pageLimit, [][]string{expandPaths("/dags/wide", dagTabs), expandPaths("/dags/wide/runs/latest", runTabs+"/tasks/t500")}},
		{"its graph, laid out for each request", time.Second, [][]string{expandPaths("/dags/wide", "/graph /runs/latest")}},
		{"a task of 100,000 elements", pageLimit, [][]string{
			expandPaths("/dags/mapped", ". /durations"),
			expandPaths("/dags/mapped/runs/latest", runTabs+". /tasks/after"),
			expandPaths("/dags/mapped/runs/latest/tasks/share", ". ?page=1000 ?state=failed ?state=success ?index=77777"),
		}},
		{"what concerns all of those elements", pageLimit, [][]string{expandPaths("/dags/mapped/runs/latest", allElements)}},
		{"the same in a run that is in progress", pageLimit, [][]string{
			expandPaths("/dags/unfinished/runs/latest", runTabs+allElements+". /tasks/after /tasks/share /tasks/share?index=77777"),
		}},
		{"a log of 100 MB", pageLimit, [][]string{expandPaths("/dags/noisy/runs/latest/tasks/print", ". ?from=0 ?at=50000000")}},
		{"a search of all that log", pageLimit, [][]string{{"/dags/noisy/runs/latest/tasks/print?q=batch+1399999"}}},
	}
}

func benchmarkPages(b *bench) (err error) {
	s, err := b.startServer(generateHistoryFiles())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	state := home.Home{Dir: filepath.Join(b.dir, ".dagc")}
	if err := b.populateState(state); err != nil {
		return err
	}
	session, err := logIn(s.url, state)
	if err != nil {
		return err
	}
	for _, group := range listPageGroups() {
		fmt.Fprintf(b.out, "  %s:\n", group.title)
		var maxLatency time.Duration
		for _, path := range slices.Concat(group.paths...) {
			wall, err := b.timePage(s, session, path)
			maxLatency = max(maxLatency, wall)
			if err != nil {
				return err
			}
		}
		b.checkMaxRatio(1, fmt.Sprint(formatMilliseconds(group.limit), " for the slowest"), maxLatency, group.limit)
	}
	return nil
}

// populateState writes the history, and triggers a run of each large dag.
func (b *bench) populateState(state home.Home) error {
	s, err := state.OpenStore(b.ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(writeHistory(b.ctx, s), s.Close()); err != nil {
		return err
	}
	svc, err := service.Open(b.ctx, state)
	if err != nil {
		return err
	}
	defer svc.Close()
	for _, dag := range []string{"wide", "mapped", "noisy", "unfinished"} {
		ref, err := request.Do(b.ctx, svc, "bench", request.Trigger{DagID: dag})
		for isIdle := false; err == nil && !isIdle; {
			b.sleep(100 * time.Millisecond)
			isIdle, err = isRunIdle(b.ctx, svc, ref)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isRunIdle reports whether a run has finished or is waiting for an approval.
func isRunIdle(ctx context.Context, svc *service.Service, ref request.RunRef) (bool, error) {
	run, err := svc.FindRun(ctx, ref.DagID, ref.RunID)
	if err != nil {
		return false, err
	}
	approvals, err := svc.Instances().ListApprovals(ctx, store.ApprovalFilter{DagID: ref.DagID, Pending: true})
	return run.Record.Status.Done || len(approvals.Items) > 0, err
}

// httpSession is a client that is logged in to both the UI and the API.
type httpSession struct {
	http.Client
	token string
}

func logIn(address string, state home.Home) (*httpSession, error) {
	text, err := os.ReadFile(state.Path("admin-password"))
	jar, jarErr := cookiejar.New(nil)
	if err := cmp.Or(err, jarErr); err != nil {
		return nil, err
	}
	// Only the redirect of `latest` is followed, so that the login page is never timed instead of another.
	v := &httpSession{Jar: jar, CheckRedirect: func(redirect *http.Request, _ []*http.Request) error {
		if strings.HasPrefix(redirect.URL.Path, "/dags/") {
			return nil
		}
		return http.ErrUseLastResponse
	}}
	password := strings.TrimSpace(string(text))
	response, err := v.PostForm(address+"/login", url.Values{"name": {"admin"}, "password": {password}})
	if err != nil {
		return nil, err
	}
	response.Body.Close()
	if response, err = v.Post(address+"/auth/token", "application/json", strings.NewReader(fmt.Sprintf(`{"username":"admin","password":%q}`, password))); err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var tokenResponse struct {
		Token string `json:"access_token"`
	}
	err = json.NewDecoder(response.Body).Decode(&tokenResponse)
	v.token = tokenResponse.Token
	return v, err
}

// timePage prints and returns the median time to the last byte of the response, after a warm-up request.
func (b *bench) timePage(s *serverProcess, v *httpSession, path string) (time.Duration, error) {
	request, err := http.NewRequestWithContext(b.ctx, http.MethodGet, s.url+path, nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+v.token)
	samples := make([]sample, b.minRuns+1)
	var size int64
	for i := range samples {
		start := time.Now()
		cpuBefore := s.readCPUTime()
		response, err := v.Do(request)
		if err != nil {
			return 0, err
		}
		size, err = io.Copy(io.Discard, response.Body)
		response.Body.Close()
		if err != nil || response.StatusCode != http.StatusOK {
			return 0, errors.Join(fmt.Errorf("%s: %s", path, response.Status), err)
		}
		samples[i] = sample{wall: time.Since(start), cpu: s.readCPUTime() - cpuBefore}
	}
	wall := median(samples[1:], func(s sample) time.Duration { return s.wall })
	fmt.Fprintf(b.out, "    %-66s %9s  cpu %9s  %5d kB\n", path, formatMilliseconds(wall),
		formatMilliseconds(median(samples[1:], func(s sample) time.Duration { return s.cpu })), size/1000)
	return wall, nil
}
