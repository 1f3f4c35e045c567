package api

import (
	"context"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/store"
)

func (a monitorHandlers) addJobRoutes() {
	a.addFilteredRoute(newRoute("GET", "/jobs", "get_jobs", auth.ReadServer), a.listJobs,
		matchRange("start_date", "start_date", timeValue), matchRange("end_date", "end_date", timeValue),
		matchOne("job_state", "state", textValue), matchOne("job_type", "type", textValue), matchOne("is_alive", "is_alive", booleanValue))
}

type jobResponse struct {
	ID        int        `json:"id"`
	State     string     `json:"state"`
	Type      string     `json:"job_type"`
	Started   time.Time  `json:"start_date"`
	Heartbeat time.Time  `json:"latest_heartbeat"`
	Ended     alwaysNull `json:"end_date"`
	DagID     alwaysNull `json:"dag_id"`
	Executor  alwaysNull `json:"executor_class"`
	Hostname  alwaysNull `json:"hostname"`
	Unixname  alwaysNull `json:"unixname"`
}

type jobCollectionResponse struct {
	Jobs []jobResponse `json:"jobs"`
	Total
}

// listJobs lists the scheduler, if it responds, once for each of Airflow's jobs whose work it does.
func (a monitorHandlers) listJobs(ctx context.Context, in *Listing, conditions store.Conditions) (jobCollectionResponse, error) {
	activity, err := a.svc.GetActivity(ctx)
	if err != nil {
		return jobCollectionResponse{}, err
	}
	var jobs []jobResponse
	if activity.Scheduling {
		for i, jobType := range []string{"SchedulerJob", "TriggererJob", "DagProcessorJob"} {
			jobs = append(jobs, jobResponse{ID: i + 1, State: "running", Type: jobType, Started: activity.Since.UTC(), Heartbeat: activity.Now.UTC()})
		}
	}
	jobs = filterByFields(jobs, conditions, func(job jobResponse) store.FieldValues {
		return store.FieldValues{"start_date": job.Started.UnixMicro(), "state": job.State, "type": job.Type, "is_alive": toBit(true)}
	})
	page, total, err := sortAndPaginate(jobs, *in, comparisons[jobResponse]{
		"id":               compareBy(func(job jobResponse) int { return job.ID }),
		"job_type":         compareBy(func(job jobResponse) string { return job.Type }),
		"start_date":       compareBy(func(job jobResponse) int64 { return job.Started.UnixMicro() }),
		"latest_heartbeat": compareBy(func(job jobResponse) int64 { return job.Heartbeat.UnixMicro() }),
	})
	return jobCollectionResponse{page, total}, err
}
