package api

import (
	"encoding/json"
	"net/http"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
)

// Deriving the schemas of every route takes tens of milliseconds and megabytes, and most servers use few routes. So
// a route is built for its first request. It gets a huma.API of its own, since one that serves requests cannot be
// extended concurrently.

// singleRouteMux is a humago.Mux that serves the handler that was added last.
type singleRouteMux struct{ http.Handler }

func (m *singleRouteMux) HandleFunc(_ string, handler func(http.ResponseWriter, *http.Request)) {
	m.Handler = http.HandlerFunc(handler)
}

func (a *API) newHumaAPI() huma.API {
	useAirflowErrors()
	config := huma.DefaultConfig("dagc", a.version)
	// These would add routes that need no login, a page with scripts from another host, and a field to every reply.
	config.OpenAPIPath = ""
	config.DocsPath = ""
	config.SchemasPath = ""
	config.CreateHooks = nil
	config.Formats = map[string]huma.Format{"application/json": streamingJSONFormat, "json": streamingJSONFormat}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"bearer": {Type: "http", Scheme: "bearer"}}
	return humago.New(&singleRouteMux{}, config)
}

// addLazyRoute serves pattern with the one operation that register adds. buildOpenAPIDocument calls register too.
func (a *API) addLazyRoute(pattern string, register func(huma.API)) {
	a.registrations = append(a.registrations, register)
	getHandler := sync.OnceValue(func() http.Handler {
		api := a.newHumaAPI()
		register(api)
		return api.Adapter()
	})
	a.router.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { getHandler().ServeHTTP(w, r) })
}

func (a *API) buildOpenAPIDocument() (rawObject, error) {
	api := a.newHumaAPI()
	for _, register := range a.registrations {
		register(api)
	}
	return json.Marshal(api.OpenAPI())
}
