package ui

import (
	"net/http"
	"time"

	"dagc/runtime/errcode"
	"dagc/stdlib/timetable"
)

func logIn(rc *requestContext) error {
	err := rc.svc.Auth().SignIn(rc.w, rc.r, rc.FormValue("name"), rc.FormValue("password"))
	next := toLocalURL(rc.FormValue("next"))
	if err == nil && rc.r.PostForm.Has("draft") {
		http.Redirect(rc.w, rc.r, next, http.StatusTemporaryRedirect)
		return nil
	}
	return finishLoginStep(rc, err, next)
}

// finishLoginStep redirects to location, or shows a client error on the login page.
func finishLoginStep(rc *requestContext, err error, location string) error {
	if rc.handleClientError(err) {
		return serveLoginPage(rc)
	}
	return rc.finishForm(err, location, "")
}

func logOut(rc *requestContext) error {
	return rc.finishForm(rc.svc.Auth().SignOut(rc.w, rc.r), "/login", "")
}

func serveAccountPage(rc *requestContext) error { return rc.render("account", nil) }

func setDisplay(rc *requestContext) error {
	const year = 365 * 24 * time.Hour
	zone, err := timetable.Location(rc.FormValue("zone"))
	if err != nil {
		rc.handleClientError(errcode.Invalid("zone", "%v", err))
		return serveAccountPage(rc)
	}
	rc.setCookie(zoneCookie, zone.String(), year)
	rc.setCookie(themeCookie, rc.FormValue("theme"), year)
	return rc.finishForm(nil, "/account", "Saved for this browser.")
}

// checkPasswordConfirmation returns an error unless the new password was typed identically twice.
func checkPasswordConfirmation(rc *requestContext) error {
	if rc.FormValue("password") != rc.FormValue("confirmation") {
		return errcode.Invalid("confirmation", "the two new passwords differ; type them again")
	}
	return nil
}

func changePassword(rc *requestContext) error {
	err := checkPasswordConfirmation(rc)
	if err == nil {
		err = rc.svc.Auth().ChangePassword(rc.ctx, rc.FormValue("present"), rc.FormValue("password"))
	}
	if rc.handleClientError(err) {
		return serveAccountPage(rc)
	}
	return rc.finishForm(err, "/login", "The password is changed. Log in with the new one.")
}
