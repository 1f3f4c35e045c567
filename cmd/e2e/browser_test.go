package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

const browserPassword = "a password for the browser"

var clientErrorPattern = regexp.MustCompile(`status of 40[0149]`)

// browserTab is a tab of a real browser that is connected to a real `dagc serve`.
type browserTab struct {
	*testing.T
	ctx context.Context
	// url is the server's base URL, and dir is its dag directory.
	url, dir string
	// env is the environment of the server and of commands.
	env []string
	// expectClientErrors is set when the test sends invalid requests, so that statuses 400, 401 and 404 in the
	// console are ignored.
	expectClientErrors atomic.Bool
}

// startBrowser returns a context in which each chromedp.NewContext is a new tab.
func startBrowser(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.RequireProgram(t, "install Chromium", "chromium", "chromium-browser", "google-chrome",
			"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome")),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		// The address bar's popup is a web page, which costs a renderer even in a headless browser.
		chromedp.Flag("disable-features", "Translate,WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WindowSize(1280, 900))
	allocator, cancelAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(cancelAllocator)
	browser, cancelBrowser := chromedp.NewContext(allocator)
	t.Cleanup(cancelBrowser)
	if err := chromedp.Do(browser); err != nil {
		t.Fatal(err)
	}
	return browser
}

// openTab starts a server on files and opens the login page.
func openTab(browser context.Context, t *testing.T, files map[string]string) *browserTab {
	address := "127.0.0.1:" + testenv.ReservePort(t)
	b := &browserTab{T: t, url: "http://" + address, dir: t.TempDir()}
	for name, text := range files {
		b.writeFile(name, text)
	}
	b.startServer(address)
	b.attachTab(browser)
	b.navigate("/")
	return b
}

// attachTab opens a blank tab for b. Any console message fails the test.
func (b *browserTab) attachTab(browser context.Context) {
	ctx, closeTab := chromedp.NewContext(browser)
	b.ctx = ctx
	messages := chromedp.Console(ctx)
	var consoleReader sync.WaitGroup
	consoleReader.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			expected := b.expectClientErrors.Load() && clientErrorPattern.MatchString(m.Text)
			if m.Type != chromedp.ConsoleDebug && !expected {
				b.Errorf("in the console: %s (%s)", m.Text, m.URL)
			}
		}
	})
	b.Cleanup(func() {
		closeTab()
		consoleReader.Wait()
	})
}

// startServer starts `dagc serve` at address. In a rerun it uses the rerun's database, and a remote worker.
func (b *browserTab) startServer(address string) {
	b.env = append(os.Environ(), "DAGC_HOME="+filepath.Join(b.TempDir(), "state"), "DAGC_ADMIN_PASSWORD="+browserPassword,
		"DAGC_DB="+testdb.NewRerunSchema(b.T))
	server := exec.Command("dagc", "serve", b.dir, "--addr", address, "--drain-timeout", "1ms")
	server.Env = b.env
	if !testdb.IsRerun() {
		testenv.StartServer(b.T, server, "listening", syscall.SIGTERM)
		return
	}
	server.Args = append(server.Args, "--nats=embedded")
	testenv.StartServer(b.T, server, "listening", syscall.SIGTERM)
	worker := exec.Command("dagc", "worker", "--server", b.url, "--slots=8")
	worker.Env = append(os.Environ(), "DAGC_HOME="+b.TempDir(), "DAGC_JOIN_TOKEN="+b.runCommand("workers", "tokens", "create"))
	testenv.StartServer(b.T, worker, "joined", syscall.SIGTERM)
}

// runCommand runs dagc on the server's state, and returns its standard output. It fails the test on an error.
func (b *browserTab) runCommand(args ...string) string {
	b.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(b.Context(), "dagc", args...)
	cmd.Env = b.env
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		b.Fatalf("dagc %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func (b *browserTab) writeFile(name, text string) {
	if err := os.WriteFile(filepath.Join(b.dir, name), []byte(text), 0o600); err != nil {
		b.Fatal(err)
	}
}

const browserTimeout = 40 * time.Second

func (b *browserTab) runActions(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, browserTimeout)
	defer cancel()
	if err := chromedp.Do(ctx, actions...); err != nil {
		b.Fatalf("%v, on the page\n%s", err, b.evaluate[string]("location.href + '\\n' + document.body.innerText.slice(0, 1500).replaceAll(/\\s+/g, ' ')"))
	}
}

func (b *browserTab) evaluate[T any](script string) T {
	b.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	if err != nil {
		b.Fatalf("%s: %v", script, err)
	}
	return result
}

func quoteJSON(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

func (b *browserTab) navigate(path string) {
	b.Helper()
	b.runActions(chromedp.Navigate(b.url + path))
}

// runNavigation runs an action that loads another page, and waits for the load.
func (b *browserTab) runNavigation(action chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.runActions(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.RunResponse(ctx, action)
		return err
	}))
}

// clickAndWait clicks the link or button that matches selector, and waits for the next page to load.
func (b *browserTab) clickAndWait(selector string) {
	b.Helper()
	b.runNavigation(chromedp.Click(chromedp.CSS(selector)))
}

// fillForm sets form controls. pairs alternates names and values.
func (b *browserTab) fillForm(pairs ...string) {
	b.Helper()
	for i := 0; i < len(pairs); i += 2 {
		b.runActions(chromedp.Evaluate[chromedp.Void](fmt.Sprintf("document.getElementsByName(%s)[0].value = %s", quoteJSON(pairs[i]), quoteJSON(pairs[i+1]))))
	}
}

// submitForm calls fillForm with pairs and clicks the primary button.
func (b *browserTab) submitForm(pairs ...string) {
	b.Helper()
	b.fillForm(pairs...)
	b.clickAndWait("main button.primary")
}

func (b *browserTab) logIn() {
	b.Helper()
	b.submitForm("name", "admin", "password", browserPassword)
}

// waitUntil polls, without reloading the page, until the JavaScript expression script is true.
func (b *browserTab) waitUntil(script string) {
	b.Helper()
	b.runActions(chromedp.Evaluate[chromedp.Void](`(async () => { while (!(`+script+`)) await new Promise(again => setTimeout(again, 25)); })()`, chromedp.EvalAwaitPromise))
}

// waitForText waits until an element that matches selector contains text.
func (b *browserTab) waitForText(selector, text string) {
	b.Helper()
	b.waitUntil(fmt.Sprintf("[...document.querySelectorAll(%s)].some(e => e.textContent.includes(%s))", quoteJSON(selector), quoteJSON(text)))
}
