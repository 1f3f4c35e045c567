package api

import (
	"net/http"
	"strings"

	"dagc/runtime/web"
)

// router is a ServeMux for Airflow's paths. Some overlap, such as TASK/logs/TRY and TASK/INDEX/tries, which
// a single ServeMux rejects, so the patterns with a map index, or below an asset, are in a second, lower-priority mux.
type router struct {
	muxes [2]http.ServeMux
	// patterns lists every route.
	patterns []string
}

func (t *router) HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request)) {
	mux := &t.muxes[0]
	if strings.Contains(pattern, "{map_index}") || strings.Contains(pattern, "{asset_id}/") {
		mux = &t.muxes[1]
	}
	mux.HandleFunc(pattern, handler)
	t.patterns = append(t.patterns, pattern)
}

func (t *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	web.EscapeSlashesInName(r.URL)
	if mux := t.findMux(r); mux != nil {
		mux.ServeHTTP(w, r)
		return
	}
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		other := *r
		other.Method = method
		if t.findMux(&other) != nil {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		newProblem(http.StatusNotFound, "dagc does not serve this path; /openapi.json lists those that it does").write(w)
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	newProblem(http.StatusMethodNotAllowed, "dagc does not serve %s on this path", r.Method).write(w)
}

func (t *router) findMux(r *http.Request) *http.ServeMux {
	for i := range t.muxes {
		if _, pattern := t.muxes[i].Handler(r); pattern != "" {
			return &t.muxes[i]
		}
	}
	return nil
}
