package telemetry

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"dagc/runtime/store"
	"dagc/stdlib/timetable"
)

// The event types.
const (
	eventStart    = "START"
	eventComplete = "COMPLETE"
	eventFail     = "FAIL"
	eventAbort    = "ABORT"
)

const lineageSpecURL = "https://openlineage.io/spec/"

// runEvent is OpenLineage's RunEvent.
type runEvent struct {
	Type      string        `json:"eventType"`
	Time      time.Time     `json:"eventTime"`
	Producer  string        `json:"producer"`
	SchemaURL string        `json:"schemaURL"`
	Run       lineageRun    `json:"run"`
	Job       lineageEntity `json:"job"`

	Inputs  []lineageEntity `json:"inputs"`
	Outputs []lineageEntity `json:"outputs"`
}

type lineageRun struct {
	ID     uuid.UUID        `json:"runId"`
	Facets map[string]facet `json:"facets,omitempty"`
}

// lineageEntity is a job or a dataset.
type lineageEntity struct {
	Namespace string           `json:"namespace"`
	Name      string           `json:"name"`
	Facets    map[string]facet `json:"facets,omitempty"`
}

type facet map[string]any

// eventBuilder converts runs and tries to events.
type eventBuilder struct{ namespace, producer string }

// buildRunEvent returns an event of the job of run's dag. Its inputs are the assets of the dag's schedule.
func (b eventBuilder) buildRunEvent(run *Run, eventType string, eventTime time.Time) *runEvent {
	event := b.buildEvent(run, "DAG", eventType, eventTime)
	event.Run.ID = convertToUUID(run.hashRound())
	event.Inputs = b.listScheduleDatasets(run)
	return event
}

// buildTryEvent returns an event of the job of try's task. A task with outlets has the inputs of its dag.
func (b eventBuilder) buildTryEvent(run *Run, try *store.Try, eventType string, eventTime time.Time) *runEvent {
	event := b.buildEvent(run, "TASK", eventType, eventTime)
	event.Run.ID = convertToUUID(run.hashTry(try.Key, try.Try))
	event.Job.Name += "." + try.Task
	event.Run.Facets["parent"] = b.addFacetSchema("1-2-0", "ParentRunFacet", facet{
		"run": lineageRun{ID: convertToUUID(run.hashRound())},
		"job": lineageEntity{Namespace: b.namespace, Name: run.Record.DagID},
	})
	if task := run.Plan.Task(try.Key); task != nil && len(task.Outlets) > 0 {
		event.Inputs = b.listScheduleDatasets(run)
		event.Outputs = b.convertToDatasets(task.Outlets)
	}
	return event
}

func (b eventBuilder) buildEvent(run *Run, jobType, eventType string, eventTime time.Time) *runEvent {
	record := run.Record
	nominalTime := facet{"nominalStartTime": record.LogicalDate.UTC()}
	if record.IntervalEnd.After(record.IntervalStart) {
		nominalTime = facet{"nominalStartTime": record.IntervalStart.UTC(), "nominalEndTime": record.IntervalEnd.UTC()}
	}
	jobTypeFacet := facet{"processingType": "BATCH", "integration": "DAGC", "jobType": jobType}
	event := &runEvent{
		Type: eventType, Time: eventTime.UTC(), Producer: b.producer,
		SchemaURL: lineageSpecURL + "2-0-2/OpenLineage.json#/$defs/RunEvent",
		Job:       lineageEntity{Namespace: b.namespace, Name: record.DagID},
	}
	event.Run.Facets = map[string]facet{"nominalTime": b.addFacetSchema("1-0-1", "NominalTimeRunFacet", nominalTime)}
	event.Job.Facets = map[string]facet{"jobType": b.addFacetSchema("2-0-4", "JobTypeJobFacet", jobTypeFacet)}
	return event
}

func (b eventBuilder) setFailure(event *runEvent, message string) {
	event.Type = eventFail
	errorFacet := facet{"message": message, "programmingLanguage": "dagc"}
	event.Run.Facets["errorMessage"] = b.addFacetSchema("1-0-1", "ErrorMessageRunFacet", errorFacet)
}

// addFacetSchema adds to fields the keys that every facet has, and returns it.
func (b eventBuilder) addFacetSchema(schemaVersion, schemaName string, fields facet) facet {
	fields["_producer"] = b.producer
	fields["_schemaURL"] = lineageSpecURL + "facets/" + schemaVersion + "/" + schemaName + ".json#/$defs/" + schemaName
	return fields
}

func (b eventBuilder) listScheduleDatasets(run *Run) []lineageEntity {
	condition := run.Plan.Dag().Schedule.Assets
	if condition == nil {
		return nil
	}
	return b.convertToDatasets(timetable.Assets(*condition))
}

func (b eventBuilder) convertToDatasets(uris []string) (datasets []lineageEntity) {
	for _, uri := range uris {
		datasets = append(datasets, b.convertToDataset(uri))
	}
	return datasets
}

// databaseSchemes contains the schemes whose dataset names have dots between the database, schema and table.
var databaseSchemes = []string{"postgres", "mysql", "mssql", "oracle", "redshift", "snowflake", "trino"}

// convertToDataset names an asset by OpenLineage's conventions, and omits the credentials and the query of its URI.
func (b eventBuilder) convertToDataset(uri string) lineageEntity {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme == "" || parsed.Opaque != "" {
		return lineageEntity{Namespace: b.namespace, Name: uri}
	}
	if parsed.Host == "" {
		return lineageEntity{Namespace: parsed.Scheme, Name: parsed.Path}
	}
	scheme := strings.Replace(parsed.Scheme, "postgresql", "postgres", 1)
	name := strings.TrimPrefix(parsed.Path, "/")
	if name == "" {
		name = "/"
	} else if slices.Contains(databaseSchemes, scheme) {
		name = strings.ReplaceAll(name, "/", ".")
	}
	return lineageEntity{Namespace: scheme + "://" + parsed.Host, Name: name}
}

func convertToUUID(digest [32]byte) uuid.UUID { return uuid.NewSHA1(uuid.NameSpaceOID, digest[:]) }
