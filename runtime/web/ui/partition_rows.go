package ui

import (
	"fmt"
	"html/template"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"dagc/runtime/service"
	"dagc/spec/ir"
)

// maxHistorySegments bounds the segments of the history bar.
const maxHistorySegments = 200

// severities orders the states. A segment of the history bar has the most severe state of its partitions.
var severities = map[service.PartitionState]int{service.PartitionMissing: 1, service.PartitionStale: 2, service.PartitionFailed: 3}

// calendarLayout arranges the periods of an asset without keys in rows of a day, a month or a year.
type calendarLayout struct {
	rowCount, columnCount int
	// rowFormat is the time layout of a row's label. It has only the fields that identify the row.
	rowFormat           string
	years, months, days int
	formatColumn        func(index int) string
	// findColumn returns the column of the period that starts at start.
	findColumn func(start time.Time) int
}

func formatOrdinal(index int) string { return strconv.Itoa(index + 1) }

var calendarLayouts = map[ir.Period]calendarLayout{
	ir.Hourly: {
		rowCount: 14, columnCount: 24, rowFormat: time.DateOnly, days: 1,
		formatColumn: func(index int) string { return fmt.Sprintf("%02d", index) },
		findColumn:   time.Time.Hour,
	},
	ir.Daily: {
		rowCount: 12, columnCount: 31, rowFormat: "2006-01", months: 1,
		formatColumn: formatOrdinal,
		findColumn:   func(start time.Time) int { return start.Day() - 1 },
	},
	ir.Weekly: {
		rowCount: 10, columnCount: 53, rowFormat: "2006", years: 1,
		formatColumn: func(int) string { return "" },
		findColumn:   func(start time.Time) int { return (start.YearDay() - 1) / 7 },
	},
	ir.Monthly: {
		rowCount: 10, columnCount: 12, rowFormat: "2006", years: 1,
		formatColumn: formatOrdinal,
		findColumn:   func(start time.Time) int { return int(start.Month()) - 1 },
	},
}

func (m *partitionMap) getLayout() calendarLayout { return calendarLayouts[m.extent.Definition.Period] }

// getRowCount returns the length of the window in calendar rows or, if the asset has keys, in periods.
func (m *partitionMap) getRowCount() int {
	if m.keys != nil {
		return periodsPerKey
	}
	return m.getLayout().rowCount
}

// findRowStart returns the start of the unit of getRowCount that contains instant.
func (m *partitionMap) findRowStart(instant time.Time) time.Time {
	if m.keys != nil {
		return m.extent.Scheme.At(instant, "").Start
	}
	return m.addRows(instant, 0)
}

// addRows returns the start of the unit of getRowCount that is count units after the one that contains instant.
func (m *partitionMap) addRows(instant time.Time, count int) time.Time {
	scheme := m.extent.Scheme
	if m.keys != nil {
		for range count {
			instant = scheme.At(instant, "").End
		}
		for range -count {
			instant = scheme.At(instant.Add(-time.Second), "").Start
		}
		return instant
	}
	layout := m.getLayout()
	date, _ := time.Parse(layout.rowFormat, instant.In(scheme.Location()).Format(layout.rowFormat)) // It parses its own format.
	year, month, day := date.AddDate(count*layout.years, count*layout.months, count*layout.days).Date()
	return time.Date(year, month, day, 0, 0, 0, 0, scheme.Location())
}

// partitionTable is the window of a map.
type partitionTable struct {
	Columns []partitionColumn
	Rows    []partitionRow
}

type partitionColumn struct {
	Label string
	Span  int
}

type partitionRow struct {
	Label string
	Cells template.HTML
}

// BuildTable returns the cells of the window, or nil if the asset has no period.
func (m *partitionMap) BuildTable() *partitionTable {
	if !m.extent.Scheme.HasTime() {
		return nil
	}
	layout, table := m.getLayout(), &partitionTable{}
	labels := slices.Clone(m.keys)
	partsByLabel := map[string][]*service.PartitionStatus{}
	for i := range m.history {
		part := &m.history[i]
		if !m.window.contains(part.Start) {
			continue
		}
		label := part.Key
		if m.keys == nil {
			label = part.Start.In(m.extent.Scheme.Location()).Format(layout.rowFormat)
			labels = append(labels, label)
		}
		partsByLabel[label] = append(partsByLabel[label], part)
	}
	for _, label := range slices.Compact(labels) {
		table.Rows = append(table.Rows, partitionRow{label, m.renderCells(partsByLabel[label])})
	}
	if m.keys == nil {
		for index := range layout.columnCount {
			table.Columns = append(table.Columns, partitionColumn{layout.formatColumn(index), 1})
		}
		return table
	}
	const labelInterval = 8
	for parts := range slices.Chunk(partsByLabel[m.keys[0]], labelInterval) {
		table.Columns = append(table.Columns, partitionColumn{getPeriodName(parts[0].Name, parts[0].Key), len(parts)})
	}
	return table
}

// renderCells formats the cells of one row directly, since a template is several times slower for this many. When the
// clocks go back, two hours share a column.
func (m *partitionMap) renderCells(parts []*service.PartitionStatus) template.HTML {
	var columns []string
	baseURL := buildURL(assetURL(m.uri), "at", m.rc.FormValue("at"))
	if !m.rc.hasField("at") {
		baseURL = m.buildWindowURL(assetURL(m.uri), m.window.to)
	}
	for index, part := range parts {
		column, attributes := index, `tabindex="-1"`
		if m.keys == nil {
			column = m.getLayout().findColumn(part.Start.In(m.extent.Scheme.Location()))
		}
		if index == len(parts)-1 {
			attributes = "data-row"
		}
		if m.isSelected(part) {
			attributes += ` aria-current="true"`
		}
		query := url.Values{"from": {getPeriodName(part.Name, part.Key)}, "to": {getPeriodName(part.Name, part.Key)}}
		if part.Key != "" {
			query.Set("key", part.Key)
		}
		columns = append(columns, make([]string, max(0, column+1-len(columns)))...)
		columns[column] += fmt.Sprintf(`<a class="cell" %s data-state="%s" data-start="%d" href="%s" title="%s: %[2]s"></a>`,
			attributes, part.State, part.Start.Unix(),
			template.HTMLEscapeString(baseURL+"&"+query.Encode()), template.HTMLEscapeString(part.Name))
	}
	return template.HTML("<td>" + strings.Join(columns, "</td><td>") + "</td>")
}

// buildWindowURL returns baseURL with the window that ends at end.
func (m *partitionMap) buildWindowURL(baseURL string, end time.Time) string {
	return buildURL(baseURL, "at", end.Add(-time.Second).UTC().Format(time.RFC3339))
}

// OlderURL returns the URL of the previous window, or "" if there is none.
func (m *partitionMap) OlderURL() string {
	if !m.window.from.After(m.extent.From) {
		return ""
	}
	return m.buildWindowURL(m.rc.URLWithQuery(), m.window.from)
}

// NewerURL returns the URL of the next window, or "" if there is none.
func (m *partitionMap) NewerURL() string {
	if !m.window.to.Before(m.extent.To) {
		return ""
	}
	return m.buildWindowURL(m.rc.URLWithQuery(), m.addRows(m.window.to, m.getRowCount()))
}

// historyBar summarizes the history in equal segments.
type historyBar struct {
	First, Last string
	Segments    []historySegment
}

type historySegment struct {
	State      service.PartitionState
	Title, URL string
	IsInWindow bool
}

// BuildHistoryBar returns the summary of the history, or nil if the window shows all of it.
func (m *partitionMap) BuildHistoryBar() *historyBar {
	if len(m.history) == 0 || !m.historyRange.from.Before(m.window.from) && !m.historyRange.to.After(m.window.to) {
		return nil
	}
	getName := func(part service.PartitionStatus) string { return getPeriodName(part.Name, part.Key) }
	bar := &historyBar{First: getName(m.history[0]), Last: getName(m.history[len(m.history)-1])}
	keyCount := max(1, len(m.keys))
	periodsPerSegment := (len(m.history)/keyCount + maxHistorySegments - 1) / maxHistorySegments
	for parts := range slices.Chunk(m.history, periodsPerSegment*keyCount) {
		worst := slices.MaxFunc(parts, func(a, b service.PartitionStatus) int { return severities[a.State] - severities[b.State] })
		last := parts[len(parts)-1]
		bar.Segments = append(bar.Segments, historySegment{
			State:      worst.State,
			Title:      fmt.Sprintf("%s to %s: %s", getName(parts[0]), getName(last), worst.State),
			URL:        m.buildWindowURL(buildURL(assetURL(m.uri), "keys", m.rc.FormValue("keys")), last.Start.Add(time.Second)),
			IsInWindow: m.window.contains(parts[0].Start) || m.window.contains(last.Start),
		})
	}
	return bar
}
