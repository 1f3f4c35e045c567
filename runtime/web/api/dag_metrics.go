package api

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"dagc/runtime/service"
)

// maxDagsWithMetrics bounds the values of the label dag_id.
const maxDagsWithMetrics = 5000

// dagCollector collects the metrics of the dags that the actor of requestCtx may read. They come from the store, so
// they survive a restart, and every server of a cluster reports the same values.
type dagCollector struct {
	svc        *service.Service
	requestCtx context.Context
}

func (dagCollector) Describe(chan<- *prometheus.Desc) {}

func (c dagCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(c.requestCtx, probeTimeout)
	defer cancel()
	omitted := prometheus.NewDesc("dagc_dags_without_metrics", "Dags beyond the limit on the label dag_id.", nil, nil)
	totals, totalsErr := c.svc.GetTotals(ctx)
	dags, dagsErr := c.svc.Dags().ListMetrics(ctx, maxDagsWithMetrics)
	if err := cmp.Or(totalsErr, dagsErr); err != nil {
		out <- prometheus.NewInvalidMetric(omitted, err)
		return
	}
	out <- prometheus.MustNewConstMetric(omitted, prometheus.GaugeValue, float64(max(0, totals.Dags-maxDagsWithMetrics)))

	defineGauge := func(name, help string) func(dagID string, value float64) {
		desc := prometheus.NewDesc("dagc_dag_"+name, help, []string{"dag_id"}, nil)
		return func(dagID string, value float64) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, dagID)
		}
	}
	lastSuccess := defineGauge("last_success_timestamp_seconds", "When a run last succeeded, or 0.")
	lastFailure := defineGauge("last_failure_timestamp_seconds", "When a run last failed, or 0.")
	failedRuns := defineGauge("failed_runs", "Stored runs whose state is failed.")
	duration := defineGauge("last_run_duration_seconds", "Duration of the run that ended last.")
	queueDelay := defineGauge("last_run_queue_delay_seconds", "Time between being due and starting, of the run that ended last.")
	for i := range dags {
		dag := &dags[i]
		lastSuccess(dag.DagID, convertToUnixSeconds(dag.LastSuccess))
		lastFailure(dag.DagID, convertToUnixSeconds(dag.LastFailure))
		failedRuns(dag.DagID, float64(dag.FailedRunCount))
		if status := dag.LastRun.Status; !status.Started.IsZero() {
			duration(dag.DagID, (status.Earlier + status.Ended.Sub(status.Started)).Seconds())
			queueDelay(dag.DagID, dag.LastRun.GetQueueDelay().Seconds())
		}
	}
}

// convertToUnixSeconds returns 0 for the zero time.
func convertToUnixSeconds(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMicro()) / 1e6
}
