package ui

import (
	"fmt"
	"net/url"
	"strings"

	"dagc/runtime/engine"
	"dagc/runtime/internal/uipath"
)

// buildURL returns baseURL with query parameters set from pairs of name and value. An empty value removes
// the parameter.
func buildURL(baseURL string, pairs ...any) string {
	path, rawQuery, _ := strings.Cut(baseURL, "?")
	query, _ := url.ParseQuery(rawQuery) // Malformed parameters are dropped.
	for i := 0; i < len(pairs); i += 2 {
		name, text := fmt.Sprint(pairs[i]), fmt.Sprint(pairs[i+1])
		query.Set(name, text)
		if text == "" {
			query.Del(name)
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

func dagURL(dag string) string { return uipath.Dag(dag) }

func runURL(dag, run string) string { return uipath.Run(dag, run) }

func assetURL(uri string) string { return "/assets/" + url.PathEscape(uri) }

// taskURL returns the URL of the task key under the run URL run, or of its tab such as "/details".
func taskURL(run string, key engine.Key, tab ...string) string {
	baseURL := run + "/hooks"
	if key.Task != "" {
		baseURL = uipath.Task(run, key.Task)
	}
	baseURL += strings.Join(tab, "")
	if key.Index == engine.Unmapped && key.Hook == "" {
		return baseURL
	}
	return buildURL(baseURL, "index", formatMapIndex(key), "hook", key.Hook)
}

// addTaskQuery returns baseURL with the query parameters that identify key, as parseTaskKey reads them.
func addTaskQuery(baseURL string, key engine.Key) string {
	return buildURL(baseURL, "task", key.Task, "index", formatMapIndex(key), "hook", key.Hook)
}

func formatMapIndex(key engine.Key) string {
	if key.Index == engine.Unmapped {
		return ""
	}
	return fmt.Sprint(key.Index)
}

func (rc *requestContext) parseTaskKey() engine.Key {
	key := engine.Key{Task: rc.r.PathValue("task"), Index: max(rc.getInt("index", engine.Unmapped), engine.Unmapped), Hook: engine.Hook(rc.FormValue("hook"))}
	if key.Task == "" {
		key.Task = rc.FormValue("task")
	}
	return key
}

// Path returns the escaped path of the request URL.
func (rc *requestContext) Path() string { return rc.r.URL.EscapedPath() }

// Section returns the first path segment, such as "dags".
func (rc *requestContext) Section() string {
	section, _, _ := strings.Cut(rc.Path()[1:], "/")
	return section
}

// URLWithQuery returns the request URL with the query parameters in pairs set and the page number reset.
func (rc *requestContext) URLWithQuery(pairs ...any) string {
	return buildURL(rc.r.URL.RequestURI(), append([]any{"page", ""}, pairs...)...)
}

// navLink is a link in a set of tabs or filters. Current marks the link to the current page.
type navLink struct {
	Label, URL string
	Current    bool
}

// BuildFilterLinks returns a link for each value of the query parameter name. pairs alternates values and
// labels.
func (rc *requestContext) BuildFilterLinks(name string, pairs ...string) (choices []navLink) {
	for i := 0; i < len(pairs); i += 2 {
		choices = append(choices, navLink{pairs[i+1], rc.URLWithQuery(name, pairs[i]), rc.FormValue(name) == pairs[i]})
	}
	return choices
}

// BuildTabs returns a link for each page under baseURL. pairs alternates path suffixes and labels.
func (rc *requestContext) BuildTabs(baseURL string, pairs ...string) (tabs []navLink) {
	_, last, _ := strings.CutLast(rc.r.Pattern, "/")
	path, query, _ := strings.Cut(baseURL, "?")
	current := 0
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i] == "/"+last {
			current = i / 2
		}
		tabs = append(tabs, navLink{Label: pairs[i+1], URL: buildURL(path + pairs[i] + "?" + query)})
	}
	tabs[current].Current = true
	return tabs
}
