package ui

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"dagc/runtime/graphlayout"
	"dagc/stdlib/timetable"
)

//go:embed static styles templates
var embedded embed.FS

// bundle contains the static files. Their URLs include a hash of all files, so they can be cached
// indefinitely.
type bundle struct {
	hash  string
	files map[string][]byte
}

var staticFiles = sync.OnceValue(func() bundle {
	files, sum := map[string][]byte{"app.css": []byte(graphlayout.CSS)}, sha256.New()
	sum.Write(files["app.css"])
	for _, name := range globEmbedded("st*/*") {
		content, _ := embedded.ReadFile(name) // name comes from the embedded file system.
		sum.Write(content)
		if name = path.Base(name); path.Ext(name) == ".css" {
			name = "app.css"
		}
		files[name] = append(files[name], content...)
	}
	return bundle{hex.EncodeToString(sum.Sum(nil)[:6]), files}
})

func globEmbedded(pattern string) []string {
	names, _ := fs.Glob(embedded, pattern) // Only a malformed pattern fails.
	return names
}

func (rc *requestContext) serveStaticFile() error {
	name := rc.r.PathValue("name")
	content, ok := staticFiles().files[name]
	if !ok {
		return newNotFoundError("there is no file %s", name)
	}
	if rc.r.PathValue("hash") == staticFiles().hash {
		rc.w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeContent(rc.w, rc.r, name, time.Time{}, bytes.NewReader(content))
	return nil
}

// pageTemplates maps each page name to its template, which is parsed with the shared templates on first use.
var pageTemplates = sync.OnceValue(func() map[string]func() (*template.Template, error) {
	templates := map[string]func() (*template.Template, error){}
	for _, name := range globEmbedded("templates/*.html") {
		templates[strings.TrimSuffix(path.Base(name), ".html")] = sync.OnceValues(func() (*template.Template, error) {
			return template.New("").Funcs(newTemplateFuncs()).ParseFS(embedded, "templates/shared/*.html", name)
		})
	}
	return templates
})

func newTemplateFuncs() template.FuncMap {
	return template.FuncMap{
		"static": func(name string) string { return "/static/" + staticFiles().hash + "/" + name },
		"plural": func(n int, noun string) string { return english.Plural(n, noun, "") },
		"list":   func(items ...string) []string { return items },

		"buildURL":  buildURL,
		"dagURL":    dagURL,
		"runURL":    runURL,
		"taskURL":   taskURL,
		"assetURL":  assetURL,
		"sourceURL": sourceURL,

		"formatState":        formatState,
		"formatCount":        formatCount,
		"formatDuration":     formatDuration,
		"formatBytes":        formatBytes,
		"formatDate":         formatDate,
		"formatRunName":      formatRunName,
		"formatJSON":         formatJSON,
		"renderMessage":      renderMessage,
		"renderCodeSpans":    renderCodeSpans,
		"truncate":           truncate,
		"getFirstLine":       getFirstLine,
		"getStateGlyph":      getStateGlyph,
		"describeSchedule":   timetable.Describe,
		"caption":            graphlayout.Caption,
		"encodePrecondition": encodePrecondition,

		"computeRebuildProgress": computeRebuildProgress,
	}
}

// templateContext is the dot of every page template: the request context, and the page's Data.
type templateContext struct {
	*requestContext
	Data any
}

// WithData returns the dot for a template that renders data.
func (rc *requestContext) WithData(data any) templateContext { return templateContext{rc, data} }

func (rc *requestContext) render(page string, data any) error {
	t, err := pageTemplates()[page]()
	if err != nil {
		return err
	}
	var out bytes.Buffer
	if err := t.ExecuteTemplate(&out, "page", rc.WithData(data)); err != nil {
		return err
	}
	rc.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	rc.w.WriteHeader(rc.status)
	_, _ = out.WriteTo(rc.w) // A write error means that the client disconnected.
	return nil
}
