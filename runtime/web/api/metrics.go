package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/service"
)

// newServerRegistry returns the metrics that describe the whole server.
func (a monitorHandlers) newServerRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector{a.svc})
	return registry
}

// newMetricsHandler returns the handler of one scrape. An actor with team roles only gets the metrics of their dags.
func (a monitorHandlers) newMetricsHandler(ctx context.Context, serverMetrics prometheus.Gatherer) http.Handler {
	dagMetrics := prometheus.NewRegistry()
	dagMetrics.MustRegister(dagCollector{a.svc, ctx})
	gatherers := prometheus.Gatherers{dagMetrics}
	if auth.ActorFromContext(ctx).IsAllowed(auth.ReadServer) {
		gatherers = append(gatherers, serverMetrics)
	}
	// Compressing a few kilobytes would keep a megabyte of buffers.
	return promhttp.HandlerFor(gatherers, promhttp.HandlerOpts{DisableCompression: true})
}

// collector queries the service on each scrape, so metrics cost nothing between scrapes.
type collector struct{ svc *service.Service }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	totals, totalsErr := c.svc.GetTotals(ctx)
	activity, activityErr := c.svc.GetActivity(ctx)
	pools, poolsErr := c.svc.Pools().ListPools(ctx)
	lateAssets, assetsErr := c.svc.Assets().ListLateAssets(ctx)
	if err := cmp.Or(totalsErr, activityErr, assetsErr, poolsErr); err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewDesc("dagc_scheduling", "", nil, nil), err)
		return
	}
	// defineMetric returns a function that emits one sample of the metric, with its label values.
	defineMetric := func(kind prometheus.ValueType, name, help string, labels ...string) func(int, ...string) {
		desc := prometheus.NewDesc("dagc_"+name, help, labels, nil)
		return func(value int, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, kind, float64(value), labels...)
		}
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	scheduling := 0
	if activity.Scheduling {
		scheduling = 1
	}
	defineMetric(gauge, "scheduling", "1 while the scheduler answers and starts runs.")(scheduling)
	problems := defineMetric(gauge, "problems", "Conditions that make the scheduler unhealthy.", "kind")
	for kind, count := range activity.CountProblems() {
		problems(count, string(kind))
	}
	defineMetric(gauge, "import_errors", "Files that cannot be loaded.")(totals.ImportErrors)
	defineMetric(gauge, "failing_watchers", "Watchers of assets whose latest poke has failed.")(activity.FailingWatchers)
	dags := defineMetric(gauge, "dags", "Dags in the dag directory.", "state")
	dags(totals.Dags-totals.PausedDags, "active")
	dags(totals.PausedDags, "paused")
	runs := defineMetric(gauge, "runs", "Runs that have not ended.", "state")
	runs(totals.QueuedRuns, "queued")
	runs(totals.RunningRuns, "running")
	defineMetric(gauge, "late_runs", "Queued and running runs that have passed their deadline.")(totals.LateRuns)
	defineMetric(gauge, "late_assets", "Assets that have had no event within their freshness.")(len(lateAssets))
	tasks := defineMetric(gauge, "tasks", "Tasks that run, or are ready and wait for a slot.", "state")
	tasks(activity.Running, "running")
	tasks(activity.Waiting, "waiting")
	defineMetric(gauge, "parallelism", "Tasks that may run at once.")(activity.Parallelism)

	poolSize := defineMetric(gauge, "pool_size", "Slots of a pool, or -1 for no limit.", "pool")
	poolSlots := defineMetric(gauge, "pool_slots", "Slots that tasks hold or wait for.", "pool", "state")
	for _, pool := range pools {
		poolSize(pool.Slots, pool.Name)
		poolSlots(pool.Running, pool.Name, "running")
		poolSlots(pool.Waiting, pool.Name, "waiting")
	}
	if activity.Cluster != nil {
		workers := defineMetric(gauge, "queue_workers", "Workers of a queue.", "queue")
		slots := defineMetric(gauge, "queue_slots", "Tasks that a queue's workers may run at once.", "queue")
		depth := defineMetric(gauge, "queue_tasks", "Tasks that a queue's workers run, or that wait for one.", "queue", "state")
		for _, queue := range activity.Cluster.Queues {
			workers(queue.Workers, queue.Name)
			slots(queue.Slots, queue.Name)
			depth(queue.Running, queue.Name, "running")
			depth(queue.Waiting, queue.Name, "waiting")
		}
	}
	emitEndedCounts := func(emit func(int, ...string), counts map[string]int64) {
		// An alert on a rate misses the first failure unless its series starts at zero.
		for _, state := range []engine.State{engine.Success, engine.Failed} {
			if _, ok := counts[string(state)]; !ok {
				emit(0, string(state))
			}
		}
		for state, count := range counts {
			emit(int(count), state)
		}
	}
	emitEndedCounts(defineMetric(counter, "runs_ended_total", "Runs that have ended since the scheduler started.", "state"), activity.RunsEnded)
	emitEndedCounts(defineMetric(counter, "tries_ended_total", "Tries that have ended since the scheduler started.", "state"), activity.TriesEnded)
}
