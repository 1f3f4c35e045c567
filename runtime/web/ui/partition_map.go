package ui

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/spec/ir"
	"dagc/stdlib/partition"
)

const (
	// maxHistoryPartitions bounds the partitions whose states one page computes. It exceeds the hours of a year.
	maxHistoryPartitions = 9000
	// keysPerPage and periodsPerKey are the size of the map of an asset that has both keys and a period.
	keysPerPage   = 20
	periodsPerKey = 48
	// listedPartitionCount is the page size of the table below a map.
	listedPartitionCount = 10
)

// maxPeriodLengths approximates the longest duration of each period.
var maxPeriodLengths = map[ir.Period]time.Duration{
	ir.Hourly: time.Hour, ir.Daily: 24 * time.Hour, ir.Weekly: 7 * 24 * time.Hour, ir.Monthly: 31 * 24 * time.Hour,
}

// timeRange is the interval [from, to). Both are zero for an asset without a period.
type timeRange struct{ from, to time.Time }

func (r timeRange) contains(instant time.Time) bool {
	return !instant.Before(r.from) && (r.to.IsZero() || instant.Before(r.to))
}

// partitionMap shows the states of an asset's partitions: a summary of their history, and a cell for each in a window
// of that history. The query parameters from, to and key select partitions, and `at` is a time in the window's last row.
type partitionMap struct {
	extent *service.PartitionExtent
	uri    string
	// history contains the partitions of historyRange, the oldest first.
	history              []service.PartitionStatus
	historyRange, window timeRange
	selection            request.PartitionRange
	selectedRange        timeRange
	// keys contains the keys on this page, or nil unless the asset has both keys and a period.
	keys []string

	Description string
	// Counts covers Selected if that is not empty, and otherwise the history.
	Counts   []partitionCount
	Selected []service.PartitionStatus
	// Listed is one page of the partitions in the requested state. By default it has those that are not present.
	Listed   listPage[service.PartitionStatus]
	KeyPager pager
	rc       *requestContext
}

type partitionCount struct {
	State service.PartitionState
	Count int
}

func parsePartitionRange(rc *requestContext) request.PartitionRange {
	return request.PartitionRange{From: getTrimmed(rc, "from"), To: getTrimmed(rc, "to"), Keys: rc.r.Form["key"]}
}

func loadPartitionMap(rc *requestContext, asset service.Asset, extent *service.PartitionExtent) (_ *partitionMap, err error) {
	m := &partitionMap{
		rc: rc, extent: extent, uri: asset.URI, selection: parsePartitionRange(rc),
		Description: partition.Describe(extent.Definition), KeyPager: newPagerForParam(rc, "keys", keysPerPage),
	}
	if m.selectedRange.from, m.selectedRange.to, err = m.selection.ParseBounds(extent.Scheme); err != nil {
		return nil, err
	}
	var filter service.StatusFilter
	if extent.Scheme.HasTime() {
		m.selectKeys()
		if err := m.computeRanges(); err != nil {
			return nil, err
		}
		filter.From = m.historyRange.from.UTC().Format(time.RFC3339)
		filter.To = m.historyRange.to.Add(-time.Second).UTC().Format(time.RFC3339)
		filter.Keys = m.keys
	}
	status, err := rc.svc.Assets().GetStatus(rc.ctx, asset, filter)
	if err != nil {
		return nil, err
	}
	m.summarizeStates(status.Partitions)
	m.history = status.Partitions
	if extent.Scheme.HasTime() {
		slices.Reverse(m.history)
	}
	return m, nil
}

// selectKeys sets keys to the requested page, which by default contains the first selected key.
func (m *partitionMap) selectKeys() {
	allKeys := m.extent.Scheme.Keys()
	if len(allKeys) == 0 {
		return
	}
	if !m.rc.hasField("keys") {
		m.KeyPager.Offset = max(0, slices.Index(allKeys, m.rc.FormValue("key")))
	}
	m.KeyPager.Offset = min(m.KeyPager.Offset, len(allKeys)-1) / keysPerPage * keysPerPage
	m.keys = m.KeyPager.paginate(allKeys)
}

// computeRanges sets window and historyRange. The history ends with the extent, unless the window is too old for that.
func (m *partitionMap) computeRanges() error {
	bounds := timeRange{m.extent.From, m.extent.To}
	anchor := bounds.to
	if selected := m.selectedRange; !selected.from.IsZero() && !selected.to.IsZero() {
		bounds = timeRange{minTime(bounds.from, selected.from), maxTime(bounds.to, selected.to)}
		anchor = selected.to
	}
	if m.rc.hasField("at") {
		_, end, err := m.extent.Scheme.ParseBound(m.rc.FormValue("at"))
		if err != nil {
			return errcode.Invalid("at", "%v", err)
		}
		anchor = minTime(bounds.to, maxTime(end, bounds.from.Add(time.Second)))
	}
	lastRowStart := m.findRowStart(anchor.Add(-time.Second))
	m.window.from = maxTime(bounds.from, m.addRows(lastRowStart, 1-m.getRowCount()))
	m.window.to = minTime(bounds.to, m.addRows(m.findRowStart(m.window.from), m.getRowCount()))

	// A Duration overflows at 292 years.
	const maxHistoryLength = 100 * 365 * 24 * time.Hour
	periodLength := maxPeriodLengths[m.extent.Definition.Period]
	historyLength := periodLength * min(time.Duration(maxHistoryPartitions/max(1, len(m.keys))), maxHistoryLength/periodLength)
	m.historyRange.to = bounds.to
	if m.window.from.Before(bounds.to.Add(-historyLength)) {
		m.historyRange.to = m.window.to
	}
	m.historyRange.from = maxTime(bounds.from, m.historyRange.to.Add(-historyLength))
	return nil
}

func minTime(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

func maxTime(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func (m *partitionMap) isSelected(part *service.PartitionStatus) bool {
	keys := m.selection.Keys
	hasSelection := m.selection.From != "" || m.selection.To != "" || len(keys) > 0
	return hasSelection && m.selectedRange.contains(part.Start) && (len(keys) == 0 || slices.Contains(keys, part.Key))
}

// summarizeStates sets Selected, Counts and Listed from parts, which are in the order of the table.
func (m *partitionMap) summarizeStates(parts []service.PartitionStatus) {
	for i := range parts {
		if m.isSelected(&parts[i]) {
			m.Selected = append(m.Selected, parts[i])
		}
	}
	if len(m.Selected) > 0 {
		parts = m.Selected
	}
	listedState := service.PartitionState(m.rc.FormValue("state"))
	counts := map[service.PartitionState]int{}
	var listed []service.PartitionStatus
	for _, part := range parts {
		counts[part.State]++
		if part.State == listedState || listedState == "" && (part.State != service.PartitionPresent || len(m.Selected) == 1) {
			listed = append(listed, part)
		}
	}
	for _, state := range service.PartitionStates() {
		m.Counts = append(m.Counts, partitionCount{state, counts[state]})
	}
	if listedState == "" {
		slices.SortStableFunc(listed, func(a, b service.PartitionStatus) int { return cmp.Compare(severities[b.State], severities[a.State]) })
	}
	m.Listed.Pager = newPagerForParam(m.rc, "listed", listedPartitionCount)
	m.Listed.Items = m.Listed.Pager.paginate(listed)
}

// DescribeSelection returns the bounds and the keys of the selection.
func (m *partitionMap) DescribeSelection() string {
	terms := slices.Clone(m.selection.Keys)
	if m.extent.Scheme.HasTime() {
		bounds := []string{cmp.Or(m.selection.From, "the first"), cmp.Or(m.selection.To, "the last")}
		terms = slices.Insert(terms, 0, strings.Join(slices.Compact(bounds), " to "))
	}
	return truncate(strings.Join(terms, ", "), 200)
}

// IsSelectionPartial reports whether the selection has partitions outside the history, which Selected omits.
func (m *partitionMap) IsSelectionPartial() bool {
	selectedKeys := m.selection.Keys
	if len(selectedKeys) == 0 {
		selectedKeys = m.extent.Scheme.Keys()
	}
	return cmp.Or(m.selectedRange.from, m.extent.From).Before(m.historyRange.from) ||
		cmp.Or(m.selectedRange.to, m.extent.To).After(m.historyRange.to) ||
		m.keys != nil && slices.ContainsFunc(selectedKeys, func(key string) bool { return !slices.Contains(m.keys, key) })
}

// RebuildURL returns the URL of the form that rebuilds the selection.
func (m *partitionMap) RebuildURL() string {
	return buildURL("/rebuilds/new?"+url.Values{"key": m.selection.Keys}.Encode(),
		"asset", m.uri, "from", m.selection.From, "to", m.selection.To)
}

// BuildSelectionURL returns the URL of this page with only part selected.
func (m *partitionMap) BuildSelectionURL(part service.PartitionStatus) string {
	return buildPartitionURL(m.uri, part.Name, part.Key)
}

// getPeriodName returns the partition name without its key, which is empty if the asset has no keys.
func getPeriodName(name, key string) string {
	if key == "" {
		return name
	}
	return name[:max(0, len(name)-len("|")-len(key))]
}

// buildPartitionURL returns the URL of the page of the asset uri, with the partition that has name and key selected.
func buildPartitionURL(uri, name, key string) string {
	period := getPeriodName(name, key)
	return buildURL(assetURL(uri), "from", period, "to", period, "key", key)
}

// Keys returns the keys of an asset without a period, with their states.
func (m *partitionMap) Keys() (cells []partitionCell) {
	if m.extent.Scheme.HasTime() {
		return nil
	}
	for i, part := range m.history {
		cells = append(cells, partitionCell{part, m.isSelected(&m.history[i])})
	}
	return cells
}

// partitionCell is a partition in a map.
type partitionCell struct {
	service.PartitionStatus
	IsSelected bool
}
