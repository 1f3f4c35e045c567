package ui

import (
	"cmp"
	"net/http"
	"net/url"
)

// A form that is posted after its session has expired gets the login page, which carries the form's fields in the
// hidden field `draft`. After the login, a 307 redirect makes the browser post them to the form's action again.
// A draft is read only from a request's body, so that a link from another site cannot supply one.

// loginForm is the template data of the login page.
type loginForm struct {
	UserName string
	// Next is the local URL to open after the login, or to which Draft is posted.
	Next string
	// Draft contains the URL-encoded fields of the interrupted form, and Referrer is the URL of its page.
	Draft, Referrer string
}

func serveLoginPage(rc *requestContext) error {
	return rc.render("login", loginForm{
		UserName: rc.FormValue("name"), Next: toLocalURL(rc.FormValue("next")),
		Draft: rc.r.PostForm.Get("draft"), Referrer: rc.r.PostForm.Get("referrer"),
	})
}

// requireLogin responds to a request that has no valid session.
func requireLogin(rc *requestContext) error {
	next := rc.r.URL.RequestURI()
	if len(rc.r.PostForm) > 0 {
		rc.status = http.StatusUnauthorized
		return rc.render("login", loginForm{Next: next, Draft: rc.r.PostForm.Encode(), Referrer: rc.getReferrer()})
	}
	if rc.isPost() {
		next = rc.getReferrer()
	}
	return rc.redirect(buildURL("/login", "next", next))
}

// restoreDraft replaces the posted fields of the login page with those of its draft, if it has one.
func restoreDraft(rc *requestContext) error {
	if !rc.r.PostForm.Has("draft") {
		return nil
	}
	rc.referrer = rc.r.PostForm.Get("referrer")
	fields, err := url.ParseQuery(rc.r.PostForm.Get("draft"))
	rc.r.PostForm = fields
	rc.r.Form = nil
	return cmp.Or(err, rc.r.ParseForm())
}
