// Package airflow translates Airflow DAGs into .dag files.
//
// Run executes a script in the user's Airflow installation, which loads the DAG files and describes their contents.
// Each description is translated to formatted source as it arrives. Task ids and edges are preserved.
//
// A task is translated natively only if the result is provably equivalent. Any other is run by Airflow as a library:
// through the action `operator` if its arguments are plain data, else through `airflow_task`. With Options.NativeOnly,
// every task is translated natively: an unsupported construct becomes todo("reason"), and each difference in behavior
// is listed in the dag's report.
package airflow

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"dagc/stdlib/action"
)

// Status is the fidelity of a dag's translation.
type Status string

// The statuses, from best to worst.
const (
	Exact     Status = "exact"
	Changed   Status = "changed"
	NeedsWork Status = "needs work"
	NotLoaded Status = "not loaded"
)

// Report is the outcome for one dag, or for a file that did not load.
type Report struct {
	Dag    string `json:"dag_id,omitempty"`
	Source string `json:"source"`
	File   string `json:"file,omitempty"`
	Status Status `json:"status"`
	// Changes lists the differences from the original. Problems lists what requires manual work.
	Changes  []string `json:"changes,omitempty"`
	Problems []string `json:"problems,omitempty"`
	// TaskCount is the number of tasks. Those that no other count includes are native.
	TaskCount        int `json:"task_count"`
	OperatorCount    int `json:"operator_count"`
	AirflowTaskCount int `json:"airflow_task_count"`
	TodoCount        int `json:"todo_count"`
	// NeedsAirflow lists, by cause, the ids of the tasks that Airflow runs.
	NeedsAirflow map[string][]string `json:"needs_airflow,omitempty"`
}

// Options configures an import.
type Options struct {
	// Path is a DAG file or a directory of them. Interpreter is the Python that has Airflow.
	Path, Interpreter string
	// OutputDirectory is where the caller writes the files. Paths in them are relative to it.
	OutputDirectory string
	// NativeOnly makes the output independent of Airflow.
	NativeOnly bool
	// ClassMap contains the user's template for some operator classes, by dotted path.
	ClassMap map[string]TemplateName
	// Actions contains the actions with which the output is checked.
	Actions *action.Registry
}

// Import is one step of an import: the translation of a DAG file or, last, the generated modules that tasks share
// and the DAG files that use them.
type Import struct {
	Installation
	// Source is the path of the DAG file and Number its 1-based position. Both are zero in the last step.
	Source string
	Number int
	// Files contains the files to write, by slash-separated path.
	Files   map[string]string
	Reports []*Report
}

// unsupportedError is the panic value for a construct that has no translation.
type unsupportedError string

func panicUnsupported(format string, args ...any) {
	panic(unsupportedError(fmt.Sprintf(format, args...)))
}

// catchUnsupported calls f and returns the message of its panic, or "" if it returns normally.
func catchUnsupported(f func()) (reason string) {
	defer func() {
		if recovered := recover(); recovered != nil {
			unsupported, ok := recovered.(unsupportedError)
			if !ok {
				// A panic on an unexpected value must not abort the translation of the other dags.
				unsupported = unsupportedError(fmt.Sprint("the importer could not read this: ", recovered))
			}
			reason = string(unsupported)
		}
	}()
	f()
	return ""
}

// project is the state that the files of one import share.
type project struct {
	Installation
	options  Options
	airflow2 bool
	// Files contains every generated file, and isEmitted marks those that an earlier step returned.
	Files     map[string]string
	isEmitted map[string]bool
	// modules contains the statements of each Python module to write.
	modules map[string]map[statement]bool
	// importEffects maps each module to what importing it may read.
	importEffects map[string][]importEffect
}

func newProject(installation Installation, options Options) *project {
	return &project{
		Installation: installation, options: options, airflow2: strings.HasPrefix(installation.Version, "2."),
		Files: map[string]string{}, isEmitted: map[string]bool{},
		modules: map[string]map[statement]bool{}, importEffects: map[string][]importEffect{},
	}
}

// Run executes the DAG files at options.Path, and calls emit with each step as soon as it is translated. It stops at
// the first error of emit.
func Run(ctx context.Context, options Options, emit func(*Import) error) error {
	options, err := options.resolvePaths()
	if err != nil {
		return err
	}
	return runDescriber(ctx, options, func(descriptions io.Reader) error { return translateAll(descriptions, options, emit) })
}

// translateAll translates a sequence of JSON values: an Installation, then a File for each DAG file.
func translateAll(descriptions io.Reader, options Options, emit func(*Import) error) error {
	decoder := json.NewDecoder(descriptions)
	var installation Installation
	if err := decoder.Decode(&installation); err != nil {
		return err
	}
	p := newProject(installation, options)
	var deferredSources []File
	for number := 1; number <= installation.FileCount; number++ {
		var source File
		if err := decoder.Decode(&source); err != nil {
			return err
		}
		p.collectImportEffects(source)
		step := &Import{Installation: installation, Source: source.Path, Number: number}
		// A task is given what any statement of its modules reads, and a later file may add statements to them.
		if options.NativeOnly && source.usesSharedModules() {
			deferredSources = append(deferredSources, source)
		} else {
			step.Reports = p.translateAndCheck(source)
			step.Files = p.takeNewFiles()
		}
		if err := emit(step); err != nil {
			return err
		}
	}
	last := &Import{Installation: installation}
	for _, source := range deferredSources {
		last.Reports = append(last.Reports, p.translateAndCheck(source)...)
	}
	p.writeModules()
	last.Files = p.takeNewFiles()
	return emit(last)
}

// translateAndCheck adds the files for source to p.Files, and returns its reports.
func (p *project) translateAndCheck(source File) (reports []*Report) {
	if source.Error != "" {
		reports = append(reports, &Report{Source: source.Path, Status: NotLoaded, Problems: []string{source.Error}})
	}
	files := p.translateSource(source)
	for _, f := range files {
		f.rerollLoops()
		p.Files[f.path] = f.text
	}
	compileOutput(files)
	for _, f := range files {
		for _, d := range f.dags {
			d.report.Status = d.report.computeStatus()
			reports = append(reports, d.report)
		}
	}
	return reports
}

func (p *project) takeNewFiles() map[string]string {
	files := map[string]string{}
	for name, text := range p.Files {
		if !p.isEmitted[name] {
			files[name] = text
			p.isEmitted[name] = true
		}
	}
	return files
}

func (r *Report) computeStatus() Status {
	switch {
	case len(r.Problems) > 0:
		return NeedsWork
	case len(r.Changes) > 0:
		return Changed
	}
	return Exact
}

func appendUnique(list *[]string, items ...string) {
	for _, item := range items {
		if !slices.Contains(*list, item) {
			*list = append(*list, item)
		}
	}
}
