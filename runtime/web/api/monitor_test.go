package api

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestHealthProbe_MatchesRouteWithoutBuildingRoutes(t *testing.T) {
	t.Parallel()
	a := newTestAPI(t)
	mux := http.NewServeMux()
	for _, pattern := range Patterns() {
		mux.Handle(pattern, a)
	}
	sendRequest := func(handler http.Handler, query string) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/api/v2/monitor/health"+query, nil))
		return w
	}

	actual := sendRequest(mux, "")
	if routeCount := len(a.router.patterns); routeCount != 0 {
		t.Errorf("a health probe built %d routes, expected 0", routeCount)
	}
	if status := sendRequest(mux, "?unknown=1").Code; status != http.StatusUnprocessableEntity {
		t.Errorf("status with an unknown query parameter is %d, expected 422", status)
	}
	expected := sendRequest(a.router, "")
	if actual.Code != expected.Code || actual.Body.String() != expected.Body.String() {
		t.Errorf("response is %d %s, expected %d %s", actual.Code, actual.Body, expected.Code, expected.Body)
	}
	if actual, expected := actual.Header().Get("Content-Type"), expected.Header().Get("Content-Type"); actual != expected {
		t.Errorf("Content-Type is %q, expected %q", actual, expected)
	}
}
