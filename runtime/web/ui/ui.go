// Package ui serves dagc's web pages.
//
// It wraps a service in an http.Handler. Pages contain presentation only: the service executes every query
// and change, under the user's login and role. Pages are rendered on the server and work without scripts; a
// few ES modules fetch a page again when the server reports a change. Every list is paginated, all user text
// is escaped, and nothing is loaded from another host.
package ui

import (
	"log/slog"
	"net/http"

	"dagc/runtime/auth"
	"dagc/runtime/service"
)

// Config contains the dependencies of the pages.
type Config struct {
	Service  *service.Service
	Language Language
	// Log receives internal errors, not client errors.
	Log *slog.Logger
}

// Language provides the compiler functions that the pages use.
type Language interface {
	// Highlight returns the sorted, non-overlapping highlights of the .dag source text.
	Highlight(text string) []Highlight
	// Diff returns the hunks of a unified diff.
	Diff(before, after string) string
}

// Highlight classifies the source bytes from Start to End.
type Highlight struct {
	Start, End int
	Kind       HighlightKind
}

// HighlightKind is a class of source text, and the name of its style.
type HighlightKind string

// The highlight kinds.
const (
	Comment       HighlightKind = "comment"
	Keyword       HighlightKind = "keyword"
	String        HighlightKind = "string"
	Literal       HighlightKind = "literal"
	Interpolation HighlightKind = "hole"
	Key           HighlightKind = "key"
	Declared      HighlightKind = "declared"
)

// route is a page or a form action. A route with an empty operation requires no login.
type route struct {
	pattern   string
	operation auth.Operation
	handler   func(*requestContext) error
}

func listRoutes() []route {
	const (
		dag  = "/dags/{dag}"
		run  = dag + "/runs/{run}"
		task = run + "/tasks/{task}"
		hook = run + "/hooks"
	)
	return []route{
		{"GET /static/{hash}/{name}", "", (*requestContext).serveStaticFile},
		{"GET /login", "", serveLoginPage},
		{"POST /login", "", logIn},
		{"GET " + auth.OIDCLoginPath, "", startOIDCLogin},
		{"GET " + auth.OIDCCallbackPath, "", finishOIDCLogin},
		{"POST /logout", auth.Read, logOut},
		{"GET /account", auth.Read, serveAccountPage},
		{"POST /account/display", auth.Read, setDisplay},
		{"POST /account/password", auth.ChangePassword, changePassword},
		{"GET /events", auth.Read, streamEvents},

		{"GET /{$}", auth.Read, serveHomePage},
		{"GET /dags", auth.Read, func(rc *requestContext) error { return rc.redirect("/") }},
		{"GET /runs", auth.Read, serveRunsPage},
		{"GET /schedule", auth.Read, serveSchedulePage},
		{"GET /failures", auth.Read, serveFailuresPage},
		{"POST /selection", auth.ClearTasks, changeSelection},
		{"GET /approvals", auth.Read, serveApprovalsPage},
		{"GET /errors", auth.Read, serveImportErrorsPage},
		{"GET /assets", auth.Read, serveAssetsPage},
		{"GET /assets/{asset}", auth.Read, serveAssetPage},
		{"GET /watchers", auth.Read, serveWatchersPage},
		{"GET /rebuilds", auth.Read, serveRebuildsPage},
		{"GET /rebuilds/new", auth.CreateRebuild, createRebuild},
		{"POST /rebuilds/new", auth.CreateRebuild, createRebuild},
		{"GET /rebuilds/{rebuild}", auth.Read, serveRebuildPage},
		{"POST /rebuilds/{rebuild}/pause", auth.PauseRebuild, pauseRebuild},
		{"POST /rebuilds/{rebuild}/cancel", auth.CancelRebuild, cancelRebuild},
		{"GET /deferred", auth.Read, serveDeferredPage},
		{"GET /teams", auth.Read, serveTeamsPage},
		{"GET /deployments", auth.ReadServer, serveDeploymentsPage},
		{"GET /deployments/rollback", auth.RollBackBundle, serveRollbackPage},
		{"POST /deployments/rollback", auth.RollBackBundle, rollBackDeployment},

		{"GET " + dag, auth.Read, withDag(serveGridPage)},
		{"GET " + dag + "/graph", auth.Read, withDag(serveDagGraphPage)},
		{"GET " + dag + "/runs", auth.Read, withDag(serveDagRunsPage)},
		{"GET " + dag + "/durations", auth.Read, withDag(serveDurationsPage)},
		{"GET " + dag + "/calendar", auth.Read, withDag(serveCalendarPage)},
		{"GET " + dag + "/source", auth.Read, withDag(serveSourcePage)},
		{"GET " + dag + "/docs", auth.Read, withDag(serveDocsPage)},
		{"GET " + dag + "/backfills", auth.Read, withDag(serveBackfillsPage)},
		{"GET " + dag + "/partitions", auth.Read, withDag(serveDagPartitionsPage)},
		{"POST " + dag + "/pause", auth.PauseDag, withDag(setDagPaused)},
		{"GET " + dag + "/trigger", auth.TriggerRun, withDag(triggerRun)},
		{"POST " + dag + "/trigger", auth.TriggerRun, withDag(triggerRun)},
		{"GET " + dag + "/backfill", auth.CreateBackfill, withDag(createBackfill)},
		{"POST " + dag + "/backfill", auth.CreateBackfill, withDag(createBackfill)},
		{"POST /backfills/{backfill}/pause", auth.PauseBackfill, pauseBackfill},
		{"GET /backfills/{backfill}/cancel", auth.CancelBackfill, serveCancelBackfillPage},
		{"POST /backfills/{backfill}/cancel", auth.CancelBackfill, cancelBackfill},

		{"GET " + run, auth.Read, withRun(serveRunGraphPage)},
		{"GET " + run + "/tasks", auth.Read, withRun(serveRunTasksPage)},
		{"GET " + run + "/timeline", auth.Read, withRun(serveTimelinePage)},
		{"GET " + run + "/details", auth.Read, withRun(serveRunDetailsPage)},
		{"GET " + run + "/cancel", auth.CancelRun, withRun(serveCancelRunPage)},
		{"POST " + run + "/cancel", auth.CancelRun, withRun(cancelRun)},
		{"GET " + run + "/clear", auth.ClearTasks, withRun(clearTasks)},
		{"POST " + run + "/clear", auth.ClearTasks, withRun(clearTasks)},
		{"GET " + run + "/mark", auth.MarkTasks, withRun(markTasks)},
		{"POST " + run + "/mark", auth.MarkTasks, withRun(markTasks)},
		{"POST " + run + "/approve", auth.Approve, withRun(answerApproval)},

		{"GET " + task, auth.Read, withTask(serveTaskPage)},
		{"GET " + task + "/details", auth.Read, withTask(serveTaskDetailsPage)},
		{"GET " + task + "/iterations", auth.Read, withTask(serveIterationsPage)},
		{"GET " + hook, auth.Read, withTask(serveTaskPage)},
		{"GET " + hook + "/details", auth.Read, withTask(serveTaskDetailsPage)},
		{"GET " + run + "/log", auth.Read, serveLogFragment},
		{"GET " + run + "/log.txt", auth.Read, withTask(serveLogFile)},

		{"GET /pools", auth.Read, servePoolsPage},
		{"GET /pools/tasks", auth.Read, servePoolTasksPage},
		{"GET /workers", auth.ReadServer, serveWorkersPage},
		{"GET /pools/edit", auth.SetPool, editPool},
		{"POST /pools/edit", auth.SetPool, editPool},
		{"POST /pools/delete", auth.DeletePool, deletePool},
		{"GET /variables", auth.ReadSettings, serveVariablesPage},
		{"GET /variables/edit", auth.SetVariable, editVariable},
		{"POST /variables/edit", auth.SetVariable, editVariable},
		{"POST /variables/delete", auth.DeleteVariable, deleteVariable},
		{"GET /connections", auth.ReadSettings, serveConnectionsPage},
		{"GET /connections/edit", auth.SetConnection, editConnection},
		{"POST /connections/edit", auth.SetConnection, editConnection},
		{"POST /connections/delete", auth.DeleteConnection, deleteConnection},
		{"GET /users", auth.ReadUsers, serveUsersPage},
		{"GET /users/edit", auth.UpdateUser, editUser},
		{"POST /users/edit", auth.UpdateUser, editUser},
		{"POST /users/delete", auth.DeleteUser, deleteUser},
		{"GET /audit", auth.ReadAudit, serveAuditPage},

		{"/", auth.Read, func(*requestContext) error { return newNotFoundError("there is no page at this address") }},
	}
}

// ListPatterns returns the http.ServeMux pattern of each page and form action.
func ListPatterns() (patterns []string) {
	for _, route := range listRoutes() {
		patterns = append(patterns, route.pattern)
	}
	return patterns
}

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// New returns the handler of every page. It must be mounted at the root.
func New(c Config) http.Handler {
	mux := http.NewServeMux()
	for _, route := range listRoutes() {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			header := w.Header()
			header.Set("Content-Security-Policy", contentSecurityPolicy)
			header.Set("X-Content-Type-Options", "nosniff")
			header.Set("Referrer-Policy", "same-origin")
			header.Set("Cache-Control", "no-store")
			newRequestContext(c, w, r).handle(route)
		})
	}
	return http.NewCrossOriginProtection().Handler(mux)
}
