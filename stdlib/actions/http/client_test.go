package http

import (
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
)

func TestRedirect_DoesNotTurnAWriteIntoAGet(t *testing.T) {
	base := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if status, err := strconv.Atoi(r.URL.Query().Get("status")); err == nil {
			http.Redirect(w, r, r.URL.Query().Get("to"), status)
			return
		}
		echoRequest(w, r)
	})
	for _, method := range []string{"PUT", "PATCH", "DELETE"} {
		fields := record{"method": method}
		_ = assertError(t, newTry(t, fields, base+"/a?status=302&to=/b"), "302", method+" into a GET")
		assertOutput(t, newTry(t, fields, base+"/a?status=303&to=/b"), "GET /b")
		assertOutput(t, newTry(t, fields, base+"/a?status=307&to=/b"), method+" /b")
	}
	_ = assertError(t, newTry(t, record{"method": "GET", "json": 1}, base+"/a?status=302&to=/b"), "drop the request body")
	_ = assertError(t, newTry(t, record{"json": 1}, base+"/a?status=302&to=/a/"), "POST into a GET")
	_ = assertError(t, newTry(t, record{"json": 1}, base+"/a?status=302&to="+startServer(t, echoRequest)+"/a"), "POST into a GET")
	assertOutput(t, newTry(t, record{"json": 1}, base+"/a?status=302&to=/result"), "GET /result")
}

func TestRedirect_SendsCookiesWithinOneTry(t *testing.T) {
	base := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/login" {
			http.SetCookie(w, &http.Cookie{Name: "session", Value: "1"})
			http.Redirect(w, r, "/data", http.StatusFound)
			return
		}
		fmt.Fprint(w, r.Header.Get("Cookie"))
	})
	assertOutput(t, newTry(t, record{"headers": record{"Cookie": "theme=dark"}}, base+"/login"), "theme=dark; session=1")
	assertOutput(t, newTry(t, nil, base+"/data"), "")
}

func TestResponse_IsDecodedFromDeclaredCharset(t *testing.T) {
	for _, c := range []struct{ charset, body, expected string }{
		{"ISO-8859-1", "Z\xfcrich", "Zürich"},
		{"Shift_JIS", "\x93\x8c\x8b\x9e", "東京"},
		{"utf-16", "\xfe\xff\x00\xfc", "ü"},
		{"us-ascii", "Zürich", "Zürich"},
		{"utf-8", "Z\xfcrich", "Z\xfcrich"},
	} {
		base := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/plain; charset="+c.charset)
			fmt.Fprint(w, c.body)
		})
		assertOutput(t, newTry(t, nil, base), c.expected)
	}
}

func TestResponse_PrefersUTF8ForJSON(t *testing.T) {
	for _, c := range []struct{ contentType, body, expected string }{
		{"application/json; charset=iso-8859-1", `["é€"]`, `["é€"]`},
		{"application/problem+json; charset=iso-8859-1", `["é€"]`, `["é€"]`},
		{"application/json; charset=iso-8859-1", "[\"\xe9\"]", `["é"]`},
		{"application/json; charset=utf-16le", "[\x00]\x00", `[]`},
	} {
		base := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.contentType)
			fmt.Fprint(w, c.body)
		})
		assertOutput(t, newTry(t, nil, base), c.expected)
	}
}

func TestResponse_IsDecompressedUnderCustomAcceptEncoding(t *testing.T) {
	base := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		rawDeflate, _ := flate.NewWriter(w, flate.DefaultCompression)
		compressors := map[string]io.WriteCloser{"/zlib": zlib.NewWriter(w), "/raw": rawDeflate}
		compressor, ok := compressors[r.URL.Path]
		if !ok {
			compressor = gzip.NewWriter(w)
		}
		w.Header().Set("Content-Encoding", r.Header.Get("Accept-Encoding"))
		if r.URL.Path == "/error" {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprint(compressor, "content")
		_ = compressor.Close()
	})
	accept := func(coding string) record { return record{"headers": record{"Accept-Encoding": coding}} }
	assertOutput(t, newTry(t, accept("gzip"), base), "content")
	assertOutput(t, newTry(t, accept("deflate"), base+"/zlib"), "content")
	assertOutput(t, newTry(t, accept("deflate"), base+"/raw"), "content")
	_ = assertError(t, newTry(t, accept("gzip"), base+"/error"), "Bad Request: content")
	_ = assertError(t, newTry(t, accept("br"), base), "remove it from the Accept-Encoding header")
	for path, expectedPrefix := range map[string]string{"data.txt": "content", "data.txt.gz": "\x1f\x8b"} {
		try := newTry(t, accept("gzip"), base)
		try.Fields["save_to"] = path
		_, err := runTask(t.Context(), try)
		if actual, _ := os.ReadFile(try.Path(path)); err != nil || !strings.HasPrefix(string(actual), expectedPrefix) {
			t.Errorf("%s: actual %q (%v)", path, actual, err)
		}
	}
}

func TestProxy_AcceptsURLOrObject(t *testing.T) {
	target := startServer(t, echoRequest)
	proxy := startServer(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "proxied") })
	for extra, expected := range map[string]string{
		`"proxy": %q`: "proxied", `"proxy": {"http": %q}`: "proxied", `"proxies": {"all": %q}`: "proxied",
		`"proxies": {"http://127.0.0.1": %q}`: "proxied", `"proxy": {"https": %q}`: "GET /",
	} {
		assertOutput(t, withConnection(t, newTry(t, nil, target), `{"extra": {`+fmt.Sprintf(extra, proxy)+`}}`), expected)
	}
}

func TestConnection_AcceptsCredentialsInHost(t *testing.T) {
	host := strings.Replace(startServer(t, echoRequest), "://", "://me:pw@", 1)
	assertOutput(t, withConnection(t, newTry(t, nil, "/a"), `{"host": "`+host+`"}`), "GET /a Basic bWU6cHc=")
}
