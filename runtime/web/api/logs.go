package api

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/negotiation"

	"dagc/runtime/auth"
	"dagc/runtime/service"
)

const (
	jsonType   = "application/json"
	ndjsonType = "application/x-ndjson"
	textType   = "text/plain"
)

// Accept is the header that selects the response format.
type Accept struct {
	Types string `header:"Accept"`
}

// negotiateFormat returns the one of formats that the client prefers, or the first if it accepts any.
func (a Accept) negotiateFormat(formats ...string) (string, error) {
	if format := negotiation.SelectQValueFast(a.Types, formats); format != "" {
		return format, nil
	}
	if a.Types == "" || strings.Contains(a.Types, "*/*") {
		return formats[0], nil
	}
	return "", newProblem(http.StatusNotAcceptable, "Accept: it is one of %s", strings.Join(formats, ", "))
}

func setContentType(w http.ResponseWriter, format string) {
	if format == textType {
		format += "; charset=utf-8"
	}
	w.Header().Set("Content-Type", format)
}

// logHandlers implements the routes for task logs.
type logHandlers struct{ *API }

func (a logHandlers) addLogRoutes() {
	a.addRoute(newRoute("GET", taskPath+"/logs/{try_number}", "get_log", auth.Read), a.getLog)
}

func (a logHandlers) getLog(ctx context.Context, in *struct {
	TaskQuery
	Accept
	Try    int   `path:"try_number" minimum:"0"`
	Offset int64 `query:"token" minimum:"0" doc:"The continuation token of the last reply, which is null once the try has ended."`
	Full   bool  `query:"full_content" doc:"A reply always reaches the log's present end."`
}) (*huma.StreamResponse, error) {
	format, err := in.negotiateFormat(jsonType, ndjsonType, textType)
	if err != nil {
		return nil, err
	}
	i, err := a.findInstance(ctx, &in.TaskPath, in.Index)
	if err != nil {
		return nil, err
	}
	// The tries are read before the log is opened, so that the log of an ended try is complete.
	tries, err := a.svc.Instances().ListTries(ctx, i.run, i.task)
	if err != nil {
		return nil, err
	}
	tryIndex := slices.IndexFunc(tries, func(t service.Try) bool { return t.Number == in.Try })
	if tryIndex < 0 {
		return nil, newTryNotFoundError(i.task, in.Try)
	}
	log, err := a.svc.Logs().OpenLog(i.run, i.task.Key(), in.Try)
	if err != nil {
		return nil, err
	}
	return newStreamResponse(func(w http.ResponseWriter, _ *http.Request) {
		defer log.Close()
		token := "null"
		if tries[tryIndex].Ended.IsZero() && i.run.Ended.IsZero() {
			w.Header().Set("Airflow-Continuation-Token", strconv.FormatInt(log.Size(), 10))
			token = fmt.Sprintf(`"%d"`, log.Size())
		}
		setContentType(w, format)
		if writeLog(w, io.NewSectionReader(log, in.Offset, max(0, log.Size()-in.Offset)), format, token) != nil {
			panic(http.ErrAbortHandler) // A truncated log must not appear complete.
		}
	}), nil
}

// writeLog keeps one line in memory at a time, regardless of the log's size.
func writeLog(w io.Writer, log io.Reader, format, token string) error {
	if format == textType {
		_, err := io.Copy(w, log)
		return err
	}
	const bufferBytes = 64 << 10
	lines, out := bufio.NewReaderSize(log, bufferBytes), bufio.NewWriterSize(w, bufferBytes)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	var prefix, delimiter, suffix string
	if format == jsonType {
		prefix = `{"content":[`
		delimiter = ","
		suffix = `],"continuation_token":` + token + "}\n"
	}
	_, _ = out.WriteString(prefix) // bufio.Writer returns its first error from every later call.
	var message struct {
		Event string `json:"event"`
	}
	for separator := ""; ; separator = delimiter {
		line, err := lines.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if line == "" {
			_, _ = out.WriteString(suffix)
			return out.Flush()
		}
		_, _ = out.WriteString(separator)
		message.Event = strings.TrimSuffix(line, "\n")
		if err := encoder.Encode(&message); err != nil {
			return err
		}
	}
}
