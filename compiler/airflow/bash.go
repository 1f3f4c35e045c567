package airflow

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"dagc/spec/ir"
)

const skipCode = 99

// reevaluationPattern matches a script in which a shell may evaluate a value as code again.
var reevaluationPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(eval|ssh|su|watch|parallel|let)\s|\b(ba|z|da)?sh\s+-\w*c\b|\|\s*(ba)?sh\b|\(\(|\[\[.*-(eq|ne|lt|le|gt|ge)\b`)
})

// contextVariables maps the environment variables that Airflow sets for a script to context names.
var contextVariables = []keyValue{
	{"AIRFLOW_CTX_DAG_ID", "dag_id"}, {"AIRFLOW_CTX_TASK_ID", "task_id"}, {"AIRFLOW_CTX_DAG_RUN_ID", "run_id"},
	{"AIRFLOW_CTX_TRY_NUMBER", "try_number"}, {"AIRFLOW_CTX_LOGICAL_DATE", "ts"}, {"AIRFLOW_CTX_EXECUTION_DATE", "ts"},
}

func translateBash(t *task) {
	command := t.takeArgument("bash_command")
	script := t.translateTemplate(command)
	text := script.textWithPlaceholders()
	t.xcoms.typeName = "string"
	script = template{{text: buildPreamble(t, text)}}.add(script.dedent()...)
	if len(t.pushedXComs) > 0 {
		script = withPushes(t, script)
	}
	isLineStart := func(precedingText string) bool {
		return strings.TrimSpace(precedingText[strings.LastIndexByte(precedingText, '\n')+1:]) == ""
	}
	setScript(t, "bash", command, script, func(precedingText string, p segment) string {
		x := p.toExpr()
		isWholeScript := len(script) <= 2 && isLineStart(precedingText) && script[len(script)-1].interpolation == p.interpolation
		if p.interpolation == nil || isWholeScript || x.isUntrusted && reevaluationPattern().MatchString(text) || x.needsSplitting && !isInQuotes(precedingText) || x.reopensQuotes {
			if x.isUntrusted {
				t.addNote("it splices text into its script as code, as Airflow did; see each raw()")
			}
			return "raw(" + x.code + ")"
		} else if x.isUntrusted && !isInQuotes(precedingText) {
			t.addNote("a value in its script is now one word, even if it contains spaces or is empty")
		}
		return x.code
	})
	translateEnvironment(t, text)
	t.setActionKey("cwd", t.takeArgument("cwd"))
}

func isInQuotes(precedingText string) bool {
	var openQuote rune
	isEscaped, previous := false, ' '
	for _, r := range precedingText {
		switch {
		case openQuote == '#':
			if r == '\n' {
				openQuote = 0
			}
		case isEscaped:
			isEscaped = false
		case r == '\\' && openQuote != '\'':
			isEscaped = true
		case r == openQuote:
			openQuote = 0
		case openQuote == 0 && (r == '"' || r == '\'' || r == '#' && unicode.IsSpace(previous)):
			openQuote = r
		}
		previous = r
	}
	return openQuote != 0
}

// buildPreamble returns the lines that give script the same exit status as under Airflow.
func buildPreamble(t *task, script string) (lines string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	// A single interpolation is a whole script, with any number of statements.
	statements, hasPipes := 0, err != nil || strings.TrimSpace(script) == "x"
	if !hasPipes {
		syntax.Walk(file, func(n syntax.Node) bool {
			switch n := n.(type) {
			case *syntax.File:
				statements += len(n.Stmts)
			case *syntax.BinaryCmd:
				hasPipes = hasPipes || n.Op == syntax.Pipe || n.Op == syntax.PipeAll
			case *syntax.IfClause, *syntax.ForClause, *syntax.WhileClause, *syntax.CaseClause, *syntax.Block, *syntax.Subshell:
				statements++
			case *syntax.CallExpr:
				if len(n.Args) > 0 && slices.Contains([]string{"source", ".", "eval"}, n.Args[0].Lit()) {
					statements = statements + 1
					hasPipes = true
				}
			}
			return true
		})
	}
	if hasPipes {
		lines = "set +e +o pipefail\n"
	} else if statements > 1 {
		lines = "set +e\n"
	}
	var cases []string
	if supplied := t.takeArgument("skip_on_exit_code", "skip_exit_code"); supplied != nil {
		hasSkipCode := false
		for _, status := range supplied.asList() {
			n := requireConstant[int](t.translateValue(status))
			hasSkipCode = hasSkipCode || n == skipCode
			if n != skipCode {
				cases = append(cases, fmt.Sprintf("%d) exit %d ;;", n, skipCode))
			}
		}
		if !hasSkipCode {
			cases = append(cases, fmt.Sprintf("%d) exit 1 ;;", skipCode))
		}
	}
	if len(cases) > 0 {
		lines += "trap 'case $? in " + strings.Join(cases, " ") + " esac' EXIT\n"
	}
	return lines
}

// recordPush records an XCom that a template pushes.
func (t *task) recordPush(key string, x expr) { t.pushedXComs.set(key, x.code) }

// withPushes wraps script so that its output is a record of its last line and the pushed XComs.
func withPushes(t *task, script template) template {
	var names []string
	var items []expr
	for _, entry := range t.pushedXComs {
		names = append(names, entry.key)
		items = append(items, expr{code: entry.code})
	}
	t.xcoms.keys = names
	pushedJSON := formatExpr(ir.KindString, "toJSON(%s)", newMap(names, items))
	const writer = `python3 -c 'import json, sys; print(json.dumps(dict(json.loads(sys.argv[1]), return_value=sys.argv[2])))' `
	return template{{text: "(\n"}}.add(script...).add(
		segment{text: "\n) | tee \"$DAGC_OUTPUT\"\nlast=$(tail -n 1 \"$DAGC_OUTPUT\")\n" + writer},
		segment{interpolation: &pushedJSON}, segment{text: ` "$last" > "$DAGC_OUTPUT"`})
}

// translateEnvironment translates `env`, and adds the AIRFLOW_CTX variables that script references.
func translateEnvironment(t *task, script string) {
	env := newMap(nil, nil)
	if supplied := t.takeArgument("env"); supplied != nil {
		env = t.translateValue(supplied)
		if !t.takeArgument("append_env").isSet() {
			t.addNote("`env` now adds to the environment, where it replaced it")
		}
	}
	t.takeArgument("append_env")
	for _, entry := range contextVariables {
		if strings.Contains(script, entry.key) && env.items != nil {
			x, isDate := t.dag.translateDateName(entry.code)
			if !isDate {
				x = expr{code: entry.code}
			}
			env = newMap(append(env.names, entry.key), append(env.items, x))
		}
	}
	if env.code != "{}" {
		t.action.set("env", env.code)
	}
	if strings.Contains(script, "AIRFLOW_HOME") {
		t.addNote("it reads $AIRFLOW_HOME, which dagc does not set")
	}
	if regexp.MustCompile(`(?m)(^|[;&|(])\s*airflow\s`).MatchString(script) {
		t.addNote("it runs the airflow command")
	}
}

// setScript sets the action's key to script. It uses an included file if source was read from a file.
func setScript(t *task, key string, source *pythonValue, script template, interpolation func(string, segment) string) {
	if !t.dag.isFirstPass && t.dag.file.addFile(source.File, script.render(keepVerbatim, interpolation)) {
		t.action.set(key, "include("+quote(source.File)+")")
	} else {
		t.action.set(key, script.formatScript(interpolation))
	}
}
