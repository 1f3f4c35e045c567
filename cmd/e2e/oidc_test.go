package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"dagc/spec/testutil/testenv"
)

const (
	oidcAPIAudience = "urn:dagc:api"
	// oidcAccessFile takes the issuer.
	oidcAccessFile = `
oidc:
  issuer: %s
  client_id: dagc
  client_secret_file: client-secret
  scopes: [email, groups]
  api_audience: ` + oidcAPIAudience + `
groups: {platform: viewer}
teams:
  finance: {directories: [finance], connections: [finance_*], variables: [finance_*], pools: [finance_*], users: {admin: admin}}
  sales: {directories: [sales], connections: [sales_*], variables: [sales_*], pools: [sales_*], groups: {sellers: admin}}
`
)

// startOIDCProvider runs npm's oidc-provider on port, with a new signing key.
func startOIDCProvider(t *testing.T, port, dagcURL string) (stopProvider func()) {
	node := testenv.RequireProgram(t, "install Node.js", "node")
	if exec.Command(node, "-e", `require("node:module").createRequire(process.cwd() + "/testdata/oidc/").resolve("oidc-provider")`).Run() != nil {
		testenv.SkipMissing(t, "oidc-provider", "run `npm ci` in cmd/e2e/testdata/oidc, or add its packages to NODE_PATH")
	}
	return testenv.StartServer(t, exec.Command(node, "testdata/oidc/provider.js", port, dagcURL), "provider is ready", syscall.SIGTERM)
}

// requestAccessToken returns a token from the provider's client credentials grant.
func (s *teamsServer) requestAccessToken(issuer, clientID, audience string) string {
	s.t.Helper()
	response := testenv.Must(s.client.PostForm(issuer+"/token", url.Values{ //nolint:bodyclose // It is closed below.
		"grant_type": {"client_credentials"}, "client_id": {clientID}, "client_secret": {"robot-secret"}, "resource": {audience},
	}))
	defer response.Body.Close()
	var fields map[string]any
	testenv.Must(0, json.NewDecoder(response.Body).Decode(&fields))
	token, isIssued := fields["access_token"].(string)
	if !isIssued {
		s.t.Fatalf("the provider issued no token: %v", fields)
	}
	return token
}

// logInWithProvider opens path without cookies, and completes the provider's login and consent pages.
func (b *browserTab) logInWithProvider(path, login string) {
	b.Helper()
	b.runActions(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, network.ClearBrowserCookies, cdp.Empty{})
		return err
	}))
	b.navigate(path)
	b.clickAndWait("#oidc")
	b.fillForm("login", login, "password", "any")
	b.clickAndWait("button[type=submit]")
	b.clickAndWait("button[type=submit]")
}

func (b *browserTab) getSessionCookie() (header string) {
	b.runActions(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		result, err := cdp.Call(ctx, target, network.GetCookies, network.GetCookiesParams{})
		for _, cookie := range result.Cookies {
			if cookie.Name == "dagc_session" {
				header = cookie.Name + "=" + cookie.Value
			}
		}
		return err
	}))
	return header
}

func TestOIDC_BrowserLoginGivesRolesOfGroups(t *testing.T) {
	t.Parallel()
	s := newTeamsServer(t)
	port := testenv.ReservePort(t)
	issuer := "http://127.0.0.1:" + port
	s.writeFile("access.yaml", fmt.Sprintf(oidcAccessFile, issuer))
	s.writeFile("client-secret", "client-secret\r\n")
	ctx, closeTab := chromedp.NewContext(startBrowser(t))
	t.Cleanup(closeTab)
	testenv.Must(0, chromedp.Do(ctx))
	b := &browserTab{T: t, ctx: ctx, url: s.url, dir: filepath.Join(s.dir, "dags")}

	// The server starts, and the local admin logs in, while the provider is down.
	s.start()
	b.navigate("/")
	b.clickAndWait("#oidc")
	b.waitForText("[role=alert]", "annot read the configuration of the OpenID provider")
	b.fillForm("name", "admin", "password", restPassword)
	b.clickAndWait("main button.primary")
	b.waitForText(".me", "admin")
	stopProvider := startOIDCProvider(t, port, s.url)
	s.createTeamData("finance")
	s.createTeamData("sales")

	// A user without a mapped group gets no session, even with the name of a local admin.
	b.logInWithProvider("/", "admin+visitors")
	b.waitForText("[role=alert]", "is in no group that has a role")
	if cookie := b.getSessionCookie(); cookie != "" {
		t.Errorf("a user without a role has the session %s", cookie)
	}

	// A member of sales returns to the page that they opened, triggers their dag, and has none of the local admin's roles.
	b.logInWithProvider("/dags/sales_main/trigger", "admin+sellers")
	b.waitForText(".me", "oidc:admin")
	b.submitForm()
	b.waitForText(".title .state", "success")
	s.get("get_audit", "?user=oidc:admin").assertFields("audit.*.operation", "run.trigger login")
	b.navigate("/")
	if text := b.evaluate[string]("document.body.innerText"); !strings.Contains(text, "sales_main") || strings.Contains(text, "finance") {
		t.Errorf("the home page of a member of sales reads %s", text)
	}
	s.waitForField("get_dag_runs", "sales_consumer", "dag_runs.*.state", "failed failed")
	outsider := credentials{token: s.requestAccessToken(issuer, "robot+sellers", oidcAPIAudience), cookie: b.getSessionCookie()}
	s.withToken(outsider.token).get("get_dag", "sales_main")
	s.withToken(outsider.token).callOperation("post_token", "", `{"name": "persistent"}`, 403)
	s.assertCannotRead(outsider)
	s.assertCannotChange(outsider)
	b.navigate("/account")
	b.clickAndWait(`form[action="/logout"] button`)
	if status, body := s.sendProbe(outsider, probe{method: "GET", path: "/"}); status != 303 || !strings.HasPrefix(body, "/login") {
		t.Errorf("after the logout the cookie gets the status %d", status)
	}

	// A form outlives its session: the user logs in in a second tab, and submits it in the first.
	b.logInWithProvider("/dags/sales_main/trigger", "admin+sellers")
	b.endSession()
	b.submitForm("note", "typed before the login")
	b.waitForText(`#oidc[target="_blank"]`, "new tab")
	secondCtx, closeSecondTab := chromedp.NewContext(b.ctx)
	defer closeSecondTab()
	if err := chromedp.Do(secondCtx); err != nil {
		t.Fatal(err)
	}
	secondTab := &browserTab{T: t, ctx: secondCtx, url: b.url}
	secondTab.logInWithProvider("/", "admin+sellers")
	testenv.Must(chromedp.Call(b.ctx, page.BringToFront, cdp.Empty{}))
	b.clickAndWait("#oidc + button")
	b.clickAndWait(`.tabs a[href$="/details"]`)
	b.waitForText(".pairs", "typed before the login")

	// A bearer token needs the API's audience and a mapped group.
	viewer := s.withToken(s.requestAccessToken(issuer, "robot+platform", oidcAPIAudience))
	viewer.get("get_dag", "finance_main")
	viewer.callOperation("patch_dag", "finance_main", `{"is_paused": true}`, 403)
	s.withToken(s.requestAccessToken(issuer, "robot+platform", "urn:other")).callOperation("get_dags", "", "", 401)
	s.withToken(s.requestAccessToken(issuer, "robot+visitors", oidcAPIAudience)).callOperation("get_dags", "", "", 403)

	// The provider rotates its key.
	stopProvider()
	startOIDCProvider(t, port, s.url)
	s.withToken(s.requestAccessToken(issuer, "robot+platform", oidcAPIAudience)).get("get_dags", "")
	viewer.callOperation("get_dags", "", "", 401)
}
