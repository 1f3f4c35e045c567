package ui

// GetOIDCLoginURL returns the URL that starts a login with OpenID Connect, or "" if that is not configured.
func (rc *requestContext) GetOIDCLoginURL() string {
	oidc := rc.svc.Auth().OIDC()
	if oidc == nil {
		return ""
	}
	return buildURL(oidc.GetLoginURL(), "next", rc.FormValue("next"))
}

func startOIDCLogin(rc *requestContext) error {
	oidc := rc.svc.Auth().OIDC()
	if oidc == nil {
		return rc.redirect("/login")
	}
	providerURL, err := oidc.StartLogin(rc.w, rc.r, toLocalURL(rc.FormValue("next")))
	return finishLoginStep(rc, err, providerURL)
}

func finishOIDCLogin(rc *requestContext) error {
	oidc := rc.svc.Auth().OIDC()
	if oidc == nil {
		return rc.redirect("/login")
	}
	next, err := oidc.FinishLogin(rc.w, rc.r)
	return finishLoginStep(rc, err, toLocalURL(next))
}
