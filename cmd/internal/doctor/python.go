package doctor

import (
	"bytes"
	"cmp"
	"context"
	_ "embed" // The inspector's source is embedded in the binary.
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"dagc/compiler"
	"dagc/lang/diag"
	"dagc/stdlib/action"
	"dagc/stdlib/pythonenv"
)

//go:embed inspector.py
var inspectorCode string

const inspectionTimeout = time.Minute

// inspection is one element of the input of inspector.py.
type inspection struct {
	action.PythonProgram
	Parameters []string `json:"parameters"`
	// ChecksModules is false if the interpreter does not have the task's packages.
	ChecksModules bool `json:"checks_modules"`
	task          *task
}

func newInspection(t *task, program action.PythonProgram) inspection {
	request := inspection{PythonProgram: program, task: t}
	for _, arg := range t.Args {
		request.Parameters = append(request.Parameters, arg.Name)
	}
	return request
}

// finding is one element of the output of inspector.py.
type finding struct {
	// Index is that of the inspection.
	Index int `json:"index"`
	// Kind is "syntax", "module" or "file".
	Kind    string `json:"kind"`
	Message string `json:"message"`
	// File is empty for the task's body. Line is zero for a name in one of the task's keys, which is then Name.
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
	Name   string `json:"name"`
}

// interpreterKey identifies one run of inspector.py. A version manager selects the Python by the working directory.
type interpreterKey struct{ path, workingDir string }

type inspectionBatches map[interpreterKey][]inspection

func (b inspectionBatches) add(interpreter string, t *task, program action.PythonProgram, checksModules bool) {
	workingDir := t.try.Path(t.try.String("cwd"))
	program.ImportDirs = slices.Clone(program.ImportDirs)
	for _, dir := range filepath.SplitList(cmp.Or(t.try.Pairs("env")["PYTHONPATH"], os.Getenv("PYTHONPATH"))) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(workingDir, dir)
		}
		program.ImportDirs = append(program.ImportDirs, dir)
	}
	request := newInspection(t, program)
	request.ChecksModules = checksModules
	key := interpreterKey{interpreter, t.try.Dir}
	b[key] = append(b[key], request)
}

// runInspector runs inspector.py. -E ignores PYTHONPATH, which may have a sitecustomize.py of the project.
func runInspector(ctx context.Context, interpreter interpreterKey, inspections []inspection) (findings []finding, _ error) {
	input, err := json.Marshal(inspections)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, inspectionTimeout)
	defer cancel()
	// The working directory leaves sys.path before the first import.
	const bootstrapCode = "import sys; sys.path[:] = filter(None, sys.path); exec(compile(sys.argv[1], '<dagc>', 'exec'))"
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, interpreter.path, "-E", "-B", "-c", bootstrapCode, inspectorCode)
	cmd.Dir = interpreter.workingDir
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.String()))
	}
	// An installed package may print at startup.
	lastLine := output[bytes.LastIndexByte(output, '\n')+1:]
	return findings, json.Unmarshal(lastLine, &findings)
}

func (c *checker) inspectPython(ctx context.Context, batches inspectionBatches) {
	for interpreter, inspections := range batches {
		findings, err := runInspector(ctx, interpreter, inspections)
		if err != nil {
			span := inspections[0].task.locateText("interpreter")
			c.addError(span, "missing-interpreter", "%s does not run as Python 3.8 or later: %v", interpreter.path, err)
		}
		for _, f := range findings {
			c.addFinding(f, inspections[f.Index], interpreter.path)
		}
	}
}

func (c *checker) addFinding(f finding, source inspection, interpreter string) {
	span := locateFinding(f, source)
	switch f.Kind {
	case "syntax":
		// The same message at another line is another error, so this bypasses addError.
		c.Diagnostics.Errorf(span, "python-syntax", "Python syntax: %s", f.Message)
	case "module":
		c.addError(span, "missing-module", "%s", f.Message).Helpf("the task's interpreter is %s", interpreter)
	default:
		c.addError(span, "missing-file", "%s", f.Message)
	}
}

func locateFinding(f finding, source inspection) diag.Span {
	t := source.task
	if f.Line == 0 {
		return t.locateText(f.Name)
	}
	if f.File == "" {
		return t.locateBodyPosition(source.Body, f.Line, f.Column)
	}
	data, err := os.ReadFile(f.File)
	if err != nil {
		return t.nameSpan
	}
	path := f.File
	if relativePath, err := filepath.Rel(t.try.Dir, f.File); err == nil {
		path = filepath.Join(filepath.Dir(t.unit.Path), relativePath)
	}
	return findWordSpan(diag.NewSource(path, data), f.Line, f.Column)
}

var standardInterpreterPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^python[0-9.]*$`)
})

// CheckPythonSyntax returns the syntax errors in the `python` bodies of unit, for an editor. Opening a file must not
// run a program that the file chooses, so the interpreter is always a Python on dagc's own PATH. Without one, the
// result is empty.
func CheckPythonSyntax(ctx context.Context, unit *compiler.Unit, actions *action.Registry) diag.List {
	batches := inspectionBatches{}
	for _, t := range listTasks(unit, actions) {
		if t.Action != "python" {
			continue
		}
		name := t.try.String("interpreter")
		if !standardInterpreterPattern().MatchString(name) {
			name = pythonenv.DefaultInterpreter
		}
		if interpreter, err := exec.LookPath(name); err == nil {
			key := interpreterKey{interpreter, t.try.Dir}
			batches[key] = append(batches[key], newInspection(t, action.PythonProgram{Body: t.try.String("python")}))
		}
	}
	var c checker
	c.inspectPython(ctx, batches)
	return slices.DeleteFunc(c.Diagnostics, func(d *diag.Diagnostic) bool { return d.Code != "python-syntax" }).Sorted()
}
