package ui

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/timetable"
	"dagc/stdlib/value"
)

// paramField is the control of one param.
type paramField struct {
	ir.Param
	// Text is the control's value. Choices lists the allowed values of an enum or bool.
	Text    string
	Choices []string
	// Multiline selects a textarea.
	Multiline    bool
	ErrorMessage string
}

// Required reports whether the param must be filled in. One that is left empty would otherwise pass as the empty string.
func (f paramField) Required() bool { return f.Default == nil && !f.Type.Optional }

func newParamField(p ir.Param) paramField {
	f := paramField{Param: p, Choices: p.Type.Values}
	if p.Type.Kind == ir.KindBool {
		f.Choices = []string{"true", "false"}
	}
	if len(f.Choices) > 0 && (p.Type.Optional || p.Default == nil) {
		f.Choices = append([]string{""}, f.Choices...)
	}
	f.Multiline = p.Type.Contains(ir.KindList, ir.KindMap, ir.KindRecord, ir.KindAny)
	if string(p.Default) != "null" && (f.Multiline || json.Unmarshal(p.Default, &f.Text) != nil) {
		f.Text = string(p.Default)
	}
	f.Multiline = f.Multiline || strings.ContainsAny(f.Text, "\r\n")
	return f
}

// parseParams returns the controls of dag's params. On POST, if all values are valid, it also returns those
// that differ from their defaults as a JSON object.
func parseParams(rc *requestContext, dag *service.Dag) (fields []paramField, paramsJSON json.RawMessage, err error) {
	definition, err := rc.svc.Dags().GetVersion(rc.ctx, dag.Version)
	if err != nil {
		return nil, nil, err
	}
	zone, err := timetable.Location(definition.Schedule.Timezone)
	if err != nil {
		return nil, nil, err
	}
	values := map[string]value.Value{}
	parseErrors := map[string]error{}
	for _, p := range slices.SortedStableFunc(slices.Values(definition.Params), func(a, b ir.Param) int { return a.Meta.Span.Line - b.Meta.Span.Line }) {
		f := newParamField(p)
		text := rc.FormValue("param." + p.Name)
		if rc.r.PostForm.Has("param."+p.Name) && (text != normalizeControlText(f.Text) || p.Default == nil) {
			if text == "" && p.Type.Optional {
				values[p.Name] = nil
			} else if values[p.Name], err = value.Parse(text, p.Type, zone); err != nil {
				parseErrors[p.Name] = err
			}
			if !p.Type.Contains(ir.KindSecret) {
				f.Text = text
			}
		}
		fields = append(fields, f)
	}
	if !rc.isPost() {
		return fields, nil, nil
	}
	if paramErrors := eval.FindParamErrors(definition, values, parseErrors, zone); len(paramErrors) > 0 {
		markParamErrors(fields, paramErrors)
		return fields, nil, errcode.Invalid("params", "%s not valid", english.Plural(len(paramErrors), "param is", "params are"))
	}
	paramsJSON, err = value.ToJSON(values)
	return fields, paramsJSON, err
}

func markParamErrors(fields []paramField, paramErrors map[string]error) {
	for i, field := range fields {
		if err := paramErrors[field.Name]; err != nil {
			fields[i].ErrorMessage = err.Error()
		}
	}
}

func triggerRun(rc *requestContext, f *dagPageData) error {
	fields, paramsJSON, err := parseParams(rc, f.Dag)
	if paramsJSON != nil {
		var run request.RunRef
		run, err = rc.sendRequest(request.Trigger{
			DagID: f.Dag.ID, LogicalDate: strings.TrimSpace(rc.FormValue("date")), Note: rc.FormValue("note"), Params: paramsJSON,
			Partition: getTrimmed(rc, "partition"), Expected: rc.expected,
		})
		if err == nil {
			return rc.finishForm(nil, runURL(run.DagID, run.RunID), "The run is triggered.")
		}
	}
	if err != nil && !rc.handleClientError(err) {
		return err
	}
	return rc.render("trigger", struct {
		*dagPageData
		Params []paramField
	}{f, fields})
}
