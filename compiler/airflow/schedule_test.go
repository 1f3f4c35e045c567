package airflow

import (
	"encoding/json"
	"strings"
	"testing"
)

// partitionedDags is what dagc_describe reports for partitioned timetables, without the fields that do not matter.
const partitionedDags = `[
{"id": "ingest", "schedule": {"timetable": "CronPartitionTimetable", "timezone": "Europe/Paris",
  "every": {"kind": "text", "text": "15 * * * *"}, "partitions": {"run_offset": -1}}},
{"id": "rollup", "schedule": {"timetable": "PartitionedAssetTimetable", "timezone": "UTC",
  "assets": {"kind": "asset", "key": "clicks"},
  "partitions": {"default": {"input": {"period": "hourly", "timezone": "UTC"}, "run": {"period": "daily"}}}}},
{"id": "each_hour_as_day", "schedule": {"timetable": "PartitionedAssetTimetable", "timezone": "UTC",
  "assets": {"kind": "asset", "text": "s3://clicks"}, "partitions": {"default": {"input": {"period": "daily", "timezone": "UTC"}}}}},
{"id": "world", "schedule": {"timetable": "PartitionedAssetTimetable", "timezone": "UTC",
  "assets": {"kind": "asset", "text": "s3://regions"}, "partitions": {"default": {"input": {"keys": ["eu", "us"]}, "run": {}}}}},
{"id": "unknown_keys", "schedule": {"timetable": "PartitionedAssetTimetable", "timezone": "UTC",
  "assets": {"kind": "asset", "text": "s3://live"}, "partitions": {"default": {}}}},
{"id": "plain", "schedule": {"timetable": "AssetTriggeredTimetable", "timezone": "UTC", "assets": {"kind": "asset", "text": "s3://clicks"}}}
]`

func TestTranslateSchedule_InfersPartitions(t *testing.T) {
	var dags []*Dag
	if err := json.Unmarshal([]byte(partitionedDags), &dags); err != nil {
		t.Fatal(err)
	}
	outlets := &pythonValue{Kind: "list", Items: []*pythonValue{{Kind: "asset", Text: "s3://clicks", Key: "clicks"}}}
	dags[0].Tasks = []*Task{{ID: "pull", Settings: fields{{Name: "outlets", Value: outlets}}}}
	f := newProject(Installation{}, Options{}).newFile(File{}, "sales.dag")
	f.partitionings = inferPartitionings(dags)
	for i, expected := range []string{
		`"hourly" "Europe/Paris" "data_interval"`,
		`"daily" "Europe/Paris"`,
		"schedule: s3://clicks is hourly in Europe/Paris, and its mapper is for an asset that is daily in UTC",
		`"all"`,
		"schedule: the partitions of s3://live are known only at run time; list them in its `partition`",
		`"none"`,
	} {
		d := newDag(f, &Dag{ID: dags[i].ID, Schedule: dags[i].Schedule}, nil)
		d.translateSchedule()
		parts := append([]string{d.keys.get("partition"), d.keys.get("timezone"), d.keys.get("timetable")}, d.report.Problems...)
		if actual := strings.TrimSpace(strings.Join(parts, " ")); actual != expected {
			t.Errorf("%s: actual %s, expected %s", d.ID, actual, expected)
		}
	}
	if actual, expected := f.formatAssetKeys(`"s3://clicks"`), ` { partition = "hourly"; timezone = "Europe/Paris" }`; actual != expected {
		t.Errorf("actual asset keys %s, expected %s", actual, expected)
	}
}
