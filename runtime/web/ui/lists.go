package ui

import (
	"fmt"
	"slices"
	"strings"

	"dagc/runtime/store"
)

const (
	rowsPerPage  = 50
	tasksPerPage = 100
)

// pager is the pagination state of a list.
type pager struct {
	store.Page
	Total int
	// queryParam is the query parameter that contains the page number.
	queryParam string
	rc         *requestContext
}

// newPager returns the pager for the query parameter `page`. The caller sets its Total.
func newPager(rc *requestContext, size int) pager { return newPagerForParam(rc, "page", size) }

func newPagerForParam(rc *requestContext, field string, size int) pager {
	const lastPage = 10_000_000
	number := min(max(rc.getInt(field, 1), 1), lastPage)
	return pager{Offset: (number - 1) * size, Limit: size, queryParam: field, rc: rc}
}

// paginate returns the current page of the in-memory list items, and sets p.Total.
func (p *pager) paginate[T any](items []T) []T {
	p.Total = len(items)
	return store.Paginate(items, p.Page)
}

// Range describes the range of items shown.
func (p pager) Range() string {
	if p.Offset >= p.Total {
		return "None of " + formatCount(p.Total)
	}
	return fmt.Sprintf("%s–%s of %s", formatCount(p.Offset+1), formatCount(min(p.Offset+p.Limit, p.Total)), formatCount(p.Total))
}

// Previous returns the URL of the previous page, or "" if there is none.
func (p pager) Previous() string { return p.buildPageURL(p.Offset > 0, p.Offset/p.Limit) }

// Next returns the URL of the next page, or "" if there is none.
func (p pager) Next() string { return p.buildPageURL(p.Offset+p.Limit < p.Total, p.Offset/p.Limit+2) }

func (p pager) buildPageURL(exists bool, number int) string {
	if !exists {
		return ""
	}
	return buildURL(p.rc.r.URL.RequestURI(), p.queryParam, number)
}

// listPage is the template data of a paginated list.
type listPage[T any] struct {
	Items []T
	Pager pager
}

// renderList renders the template name with the requested page, which it loads with read.
func renderList[T any](rc *requestContext, name string, read func(store.Page) (store.Listing[T], error)) error {
	p := newPager(rc, rowsPerPage)
	listing, err := read(p.Page)
	if err != nil {
		return err
	}
	p.Total = listing.Total
	return rc.render(name, listPage[T]{listing.Items, p})
}

// renderSlice renders the template name with the requested page of the in-memory list items.
func renderSlice[T any](rc *requestContext, name string, items []T, err error) error {
	if err != nil {
		return err
	}
	p := newPager(rc, rowsPerPage)
	pageItems := p.paginate(items)
	return rc.render(name, listPage[T]{pageItems, p})
}

// filterBySearch returns the names that contain the query parameter `q`, ignoring case.
func filterBySearch(rc *requestContext, names []string) []string {
	query := strings.ToLower(rc.FormValue("q"))
	return slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(strings.ToLower(name), query) })
}
