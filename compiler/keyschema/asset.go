package keyschema

import "dagc/spec/ir"

const partitionings = "`\"hourly\"`, `\"daily\"`, `\"weekly\"`, `\"monthly\"`, a list of keys, or `{time: …, keys: […]}`"

// Asset contains the keys of an asset.
var Asset = Table{
	{Name: "partition", TypeDescription: partitionings, Doc: "Divides the asset by time, by key or by both. Each event then names one partition."},
	{Name: "watch", TypeDescription: "a call of a sensor template, or a list of calls", Doc: "Posts an event for each new result of the sensor, while an unpaused dag names the asset."},
	{Name: "timezone", Type: ir.StringType, Default: "UTC", Doc: "The IANA timezone in which the periods of `partition` start."},
	{Name: "freshness", Type: ir.DurationType, Min: 1, Doc: "How long the asset may have no event before it is late."},
	{Name: "on_late", TypeDescription: hookCalls, Doc: "Runs once each time that the asset becomes late. `failure` is in scope, with only its `error` set."},
}
