package e2e

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"

	"dagc/cmd/internal/testcluster"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

// nginxConfig alternates between the servers, except that the event stream and the trigger form always go to the standby.
const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
error_log stderr notice;
events {}
http {
  log_format upstreams '$upstream_addr $request_method $uri';
  access_log access.log upstreams;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  upstream dagc { server LEADER; server STANDBY; }
  server {
    listen ADDRESS ssl;
    ssl_certificate CERT;
    ssl_certificate_key KEY;
    proxy_http_version 1.1;
    proxy_set_header Host $http_host;
    proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
    proxy_set_header X-Forwarded-Proto $scheme;
    location / { proxy_pass https://dagc; }
    location ~ /(events|trigger)$ { proxy_pass https://STANDBY; }
  }
}`

const proxiedDag = `dag proxied {
  param region: string = "eu"
  @task load { bash = "echo loading {{ params.region }}; until [ -e $SCRATCH/release ]; do sleep 0.05; done; echo loaded" }
}`

func TestPages_BehindTLSProxyWithTwoServers(t *testing.T) {
	t.Parallel()
	nginx := testenv.RequireProgram(t, "apt-get install nginx", "nginx", "/usr/sbin/nginx")
	browser := startBrowser(t)
	c := testcluster.New(t, "dagc", testdb.Postgres(t), map[string]string{"proxied.dag": proxiedDag})
	leader := c.StartServer("leader", "--trusted-proxy=127.0.0.1/32")
	c.WaitUntil("the first server to lead", func() bool { return c.FindLeader() == leader })
	standby := c.StartServer("standby", "--trusted-proxy=127.0.0.1/32")
	c.Run("users", "create", "--username=operator", "--role=operator", "--password", browserPassword)

	address := "127.0.0.1:" + testenv.ReservePort(t)
	leaderAddress := strings.TrimPrefix(leader.URL, "https://")
	standbyAddress := strings.TrimPrefix(standby.URL, "https://")
	config := strings.NewReplacer("ADDRESS", address, "LEADER", leaderAddress, "STANDBY", standbyAddress, "CERT", c.Cert, "KEY", c.Key).Replace(nginxConfig)
	proxy := exec.Command(nginx, "-e", "stderr", "-p", c.Dir, "-c", c.WriteFile("nginx.conf", config))
	testenv.StartServer(t, proxy, "event method", syscall.SIGTERM)

	b := &browserTab{T: t, url: "https://" + address}
	b.attachTab(browser)
	// The certificate is self-signed.
	testenv.Must(chromedp.Call(b.ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true}))
	b.navigate("/dags/proxied/trigger")
	b.submitForm("name", "operator", "password", browserPassword)
	hasSecureSession := false
	for _, cookie := range testenv.Must(chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})).Cookies {
		hasSecureSession = hasSecureSession || cookie.Name == "dagc_session" && cookie.Secure
	}
	if !hasSecureSession {
		t.Error("the browser has no Secure session cookie")
	}

	b.submitForm("param.region", "us")
	b.waitForText(`.dag-node[data-id="load"]`, "running")
	b.clickAndWait(`.dag-node[data-id="load"] a`)
	b.waitForText(".log .line", "loading us")
	c.WriteFile("release", "")
	b.waitForText(".title .state", "success")
	b.waitForText(".log .line", "loaded")

	accessLog := c.ReadFile("access.log")
	assertContains(t, accessLog, leaderAddress+" GET ")
	assertContains(t, accessLog, standbyAddress+" POST /dags/proxied/trigger")
}
