package s3

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"dagc/spec/testutil/testenv"
	"dagc/stdlib/conn"
)

func newMockClient(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	isolateEnvironment(t, server.URL)
	client := testenv.Must(NewClient(&conn.Connection{Login: "key", Password: "secret"}, ""))
	t.Cleanup(client.Close)
	return client
}

func TestDownload_ResumesOnlySameVersion(t *testing.T) {
	const content = "0123456789"
	for resumedETag, expected := range map[string]string{
		`"1"`: content + " <nil>",
		`"2"`: "0123 cannot resume the download at byte 4: the object was replaced",
	} {
		client := newMockClient(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Range") != "" {
				w.Header().Set("ETag", resumedETag)
				http.ServeContent(w, r, "", time.Now(), strings.NewReader(content))
				return
			}
			w.Header().Set("ETag", `"1"`)
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			w.Header().Set("Content-Length", "10")
			fmt.Fprint(w, content[:4])
		})
		download := testenv.Must(client.Open(t.Context(), URL{"raw", "key"}))
		text, err := io.ReadAll(download)
		download.Close()
		if actual := fmt.Sprintf("%s %v", text, err); actual != expected {
			t.Errorf("actual %q, expected %q", actual, expected)
		}
	}
}

func TestUpload_AbortsAfterRejectedPart(t *testing.T) {
	var isAborted atomic.Bool
	client := newMockClient(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch {
		case r.URL.Query().Has("uploads"):
			fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>id</UploadId></InitiateMultipartUploadResult>")
		case r.Method == http.MethodPost:
			t.Error("the upload was completed")
		case r.Method == http.MethodDelete:
			isAborted.Store(true)
			w.WriteHeader(http.StatusNoContent)
		case r.URL.Query().Get("partNumber") == "2":
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, "<Error><Code>BadDigest</Code><Message>corrupt</Message></Error>")
		}
	})
	upload := client.Create(t.Context(), URL{"raw", "key"}, Metadata{})
	_, _ = upload.Write(make([]byte, 2*minPartBytes+1))
	err := upload.Commit()
	upload.Abort()
	if err == nil || err.Error() != "corrupt (BadDigest)" || !isAborted.Load() {
		t.Errorf("the error is %v, and isAborted is %t", err, isAborted.Load())
	}
}
