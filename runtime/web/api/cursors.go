package api

import (
	"strconv"

	"dagc/runtime/store"
)

// CursorQuery is the alternative to the offset of a listing.
type CursorQuery struct {
	Cursor string `query:"cursor" pattern:"^\\d{0,9}$" patternDescription:"a cursor of an earlier reply" doc:"It replaces offset."`
}

// applyCursor sets the offset of paging to the cursor, if there is one.
func (q CursorQuery) applyCursor(paging *Paging) {
	if offset, err := strconv.Atoi(q.Cursor); err == nil {
		paging.Offset = offset
	}
}

// Cursors is embedded in the response of a listing that accepts a cursor.
type Cursors struct {
	Next     *string `json:"next_cursor,omitempty" doc:"Absent on the last page."`
	Previous *string `json:"previous_cursor,omitempty"`
}

func newCursors(page store.Page, total int) (cursors Cursors) {
	if next := page.Offset + page.Limit; next < total {
		cursors.Next = new(strconv.Itoa(next))
	}
	if page.Offset > 0 {
		cursors.Previous = new(strconv.Itoa(max(0, page.Offset-page.Limit)))
	}
	return cursors
}
