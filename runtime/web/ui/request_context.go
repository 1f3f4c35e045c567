package ui

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/vault"
	"dagc/runtime/web"
	"dagc/stdlib/timetable"
)

// The cookies that store a browser's display preferences, and the toast message for the next page.
const (
	zoneCookie  = "dagc_zone"
	themeCookie = "dagc_theme"
	toastCookie = "dagc_toast"
)

// requestContext is the state of one HTTP request. Its exported members are used by the templates.
type requestContext struct {
	svc      *service.Service
	language Language
	log      *slog.Logger
	w        http.ResponseWriter
	r        *http.Request
	ctx      context.Context
	now      time.Time
	status   int
	// expected is the state that the posted form was rendered for.
	expected request.Precondition
	// referrer is the URL of the page that the request came from.
	referrer string

	Actor auth.Actor
	Zone  *time.Location
	Theme string
	// dag is the dag that the page is about, or nil.
	dag *service.Dag
	// EventsURL is the URL of the page's live update stream, or "" if it has none.
	EventsURL string
	// ErrorMessage is the reason that the request was rejected, and ErrorField names the invalid field, if any.
	ErrorMessage, ErrorField string
}

func newRequestContext(c Config, w http.ResponseWriter, r *http.Request) *requestContext {
	rc := &requestContext{svc: c.Service, language: c.Language, log: c.Log, w: w, r: r, ctx: r.Context(), now: time.Now(), status: http.StatusOK, Zone: time.UTC}
	if zone, err := timetable.Location(rc.getCookie(zoneCookie)); err == nil {
		rc.Zone = zone
	}
	rc.Theme = rc.getCookie(themeCookie)
	rc.referrer = r.Referer()
	return rc
}

func (rc *requestContext) handle(route route) {
	formErr := parseForm(rc, route)
	err := cmp.Or(rc.authorize(route.operation), formErr)
	if err == nil {
		err = parsePrecondition(rc)
	}
	if err == nil {
		err = route.handler(rc)
	}
	if err != nil && rc.ctx.Err() == nil {
		rc.renderError(err)
	}
}

// parseForm parses the query and the body, and trims the search text `q`.
func parseForm(rc *requestContext, route route) error {
	err := rc.r.ParseForm()
	if err == nil && route.operation != "" {
		err = restoreDraft(rc)
	}
	if err != nil {
		return errcode.Invalid("", "the request cannot be read: %v", err)
	}
	if rc.r.Form.Has("q") {
		rc.r.Form.Set("q", getTrimmed(rc, "q"))
	}
	return nil
}

func (rc *requestContext) authorize(operation auth.Operation) error {
	if operation == "" {
		return nil
	}
	actor, err := rc.svc.Auth().AuthenticateCookie(rc.r)
	if err != nil {
		return err
	}
	rc.Actor = actor
	rc.ctx = auth.WithActor(rc.ctx, actor)
	return auth.AuthorizeAny(rc.ctx, operation)
}

func (rc *requestContext) renderError(err error) {
	if errors.Is(err, errcode.ErrUnauthenticated) {
		if err = requireLogin(rc); err == nil {
			return
		}
	}
	if !rc.handleClientError(err) {
		rc.log.ErrorContext(rc.ctx, "a page failed", "route", rc.r.Pattern, "error", err)
		rc.status = http.StatusInternalServerError
		rc.ErrorMessage = "the page could not be rendered; see the server's log for the cause"
	}
	rc.EventsURL = ""
	if err := rc.render("error", struct{ Title, Back string }{http.StatusText(rc.status), rc.getReferrer()}); err != nil {
		http.Error(rc.w, rc.ErrorMessage, rc.status)
	}
}

// handleClientError reports whether err maps to a status other than 500, and if so sets the response status
// and message.
func (rc *requestContext) handleClientError(err error) bool {
	status := web.Status(err)
	// The message of a key error names a path on the server, so it requires a login.
	if errors.As(err, new(vault.KeyError)) && rc.Actor.Name != "" {
		status = http.StatusServiceUnavailable
	}
	if status == http.StatusInternalServerError {
		return false
	}
	rc.status = status
	rc.ErrorMessage = err.Error()
	if coded := errcode.AsError(err); coded != nil {
		rc.ErrorField = coded.Field
	}
	return true
}

func newNotFoundError(format string, args ...any) error {
	return errcode.New(errcode.ErrNotFound, format, args...)
}

// sendRequest sends req to the service as the logged-in user.
func (rc *requestContext) sendRequest[R any](req request.Typed[R]) (R, error) {
	return request.Do(rc.ctx, rc.svc, rc.Actor.Name, req)
}

// finishForm redirects to location and shows toast there. If err is not nil, it only returns err.
func (rc *requestContext) finishForm(err error, location, toast string) error {
	if err == nil {
		rc.setCookie(toastCookie, truncate(toast, 200), time.Minute)
		http.Redirect(rc.w, rc.r, location, http.StatusSeeOther)
	}
	return err
}

func (rc *requestContext) redirect(location string) error {
	http.Redirect(rc.w, rc.r, location, http.StatusSeeOther)
	return nil
}

// Toast returns the result message of the last form, and clears it.
func (rc *requestContext) Toast() string {
	toast := rc.getCookie(toastCookie)
	if toast == "" || rc.r.Header.Get(refreshHeader) != "" {
		return ""
	}
	rc.setCookie(toastCookie, "", -time.Second)
	return toast
}

func (rc *requestContext) getCookie(name string) string {
	cookie, err := rc.r.Cookie(name)
	if err != nil {
		return ""
	}
	text, _ := url.PathUnescape(cookie.Value) // A malformed value is treated as absent.
	return text
}

func (rc *requestContext) setCookie(name, text string, maxAge time.Duration) {
	http.SetCookie(rc.w, &http.Cookie{
		Name: name, Value: url.PathEscape(text), Path: "/", MaxAge: int(maxAge.Seconds()), SameSite: http.SameSiteLaxMode,
		HttpOnly: name != zoneCookie, // A script sets the initial time zone.
	})
}

func (rc *requestContext) isPost() bool { return rc.r.Method == http.MethodPost }

// getReferrer returns the referrer as a local URL.
func (rc *requestContext) getReferrer() string { return toLocalURL(rc.referrer) }

// toLocalURL returns address without its scheme and host, which prevents open redirects.
func toLocalURL(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "/"
	}
	return (&url.URL{Path: "/" + strings.TrimLeft(parsed.Path, "/"), RawPath: parsed.RawPath, RawQuery: parsed.RawQuery}).RequestURI()
}

// FormValue returns the form or query field name, with the browser's CRLF line endings converted to LF.
func (rc *requestContext) FormValue(name string) string {
	return strings.ReplaceAll(rc.r.Form.Get(name), "\r\n", "\n")
}

func (rc *requestContext) hasField(name string) bool { return rc.FormValue(name) != "" }

// getInt returns the field name as an integer, or defaultValue if it is absent or malformed.
func (rc *requestContext) getInt(name string, defaultValue int) int {
	if n, err := strconv.Atoi(rc.FormValue(name)); err == nil {
		return n
	}
	return defaultValue
}

// IsAllowed reports whether the user's role permits op, on the page's dag if it has one.
func (rc *requestContext) IsAllowed(op auth.Operation) bool {
	if rc.dag != nil {
		return rc.Actor.IsAllowedInTeam(op, rc.dag.Team)
	}
	return rc.Actor.IsAllowed(op)
}
