package airflow

import (
	"cmp"
	"regexp"
	"strings"

	"dagc/spec/ir"
)

// sqlLexeme matches a placeholder, or a literal or comment that may contain one. An unterminated one extends
// to the end.
const sqlLexeme = `(?s)'[^']*'?|"[^"]*"?|--[^\n]*|/\*.*?(?:\*/|$)|::|%%|%s|%\(\w+\)s|\?|:[A-Za-z_]\w*`

// takeConnectionID returns the connection that one of these arguments names.
func takeConnectionID(t *task, defaultValue string, names ...string) string {
	id := t.takeArgument(names...)
	if id == nil && defaultValue == "" {
		panicUnsupported("it names no connection")
	}
	return t.requireLiteral(cmp.Or(id, newTextValue(defaultValue)), "the connection")
}

func takeDatabaseID(t *task) string {
	defaultValue := map[string]string{"PostgresOperator": "postgres_default", "MySqlOperator": "mysql_default", "SqliteOperator": "sqlite_default"}[t.Operator]
	id := takeConnectionID(t, defaultValue, "conn_id", "postgres_conn_id", "mysql_conn_id", "sqlite_conn_id")
	if defaultValue == "" {
		t.addNote("the connection %s must be to PostgreSQL, MySQL or SQLite", id)
	}
	if !t.args.get("hook_params").isSet() {
		t.takeArgument("hook_params")
	}
	t.dropArguments("retry_on_failure")
	return id
}

func translateSQL(t *task) {
	source := t.takeArgument("sql")
	var query template
	for i, statement := range source.asList() {
		if i > 0 {
			query = query.add(segment{text: chooseTerminator(query)})
		}
		query = query.add(t.translateTemplate(statement).dedent()...)
	}
	if parameters := t.takeArgument("parameters"); parameters.isSet() {
		query = bindParameters(query, t.translateValue(parameters))
	}
	setScript(t, "sql", source, query, t.formatSQLInterpolation)
	t.action.set("conn", quote(takeDatabaseID(t)))
	t.setActionKey("autocommit", t.takeArgument("autocommit"))
	t.takeArgument("split_statements", "requires_result_fetch")
	if t.role != ir.RoleSensor && returnsRows(query) {
		t.xcoms.typeName = "list<list<any>>"
		t.hasTimeXCom = true
	}
}

// returnsRows reports whether the last statement of query may return rows. Airflow's operator returns None otherwise.
func returnsRows(query template) bool {
	text := regexp.MustCompile(sqlLexeme).ReplaceAllString(query.textWithPlaceholders(), " ")
	text = strings.TrimRight(text, "; \t\r\n")
	last := text[strings.LastIndexByte(text, ';')+1:]
	isCommand := regexp.MustCompile(`(?i)^\s*(insert|update|delete|merge|replace|create|alter|drop|truncate|grant|revoke|set|commit|vacuum)\b`)
	return !isCommand.MatchString(last) || regexp.MustCompile(`(?i)\breturning\b`).MatchString(last)
}

// chooseTerminator returns what must follow a statement before the next can start.
func chooseTerminator(query template) string {
	text := strings.TrimSpace(query.textWithPlaceholders())
	if strings.Contains(text[strings.LastIndexByte(text, '\n')+1:], "--") {
		return "\n;\n"
	} else if strings.HasSuffix(text, ";") {
		return "\n"
	}
	return ";\n"
}

// isInLiteral reports whether some SQL ends inside a string.
func isInLiteral(precedingText string) bool {
	matches := regexp.MustCompile(sqlLexeme).FindAllStringIndex(precedingText, -1)
	if len(matches) == 0 {
		return false
	}
	last := precedingText[matches[len(matches)-1][0]:]
	return last[0] == '\'' && strings.Count(last, "'") == 1
}

// formatSQLInterpolation keeps a value inside a string literal as data. Outside one it stays code, as in
// Airflow.
func (t *task) formatSQLInterpolation(precedingText string, p segment) string {
	x := p.toExpr()
	isNumber := (x.kind == ir.KindInt || x.kind == ir.KindFloat) && !regexp.MustCompile("[\\w\"`.]$").MatchString(precedingText)
	switch {
	// A quote in the code, as in join("','"), is meant for the database.
	case p.isBindParameter || isInLiteral(precedingText) && p.interpolation != nil && !strings.Contains(x.code, "'") || isNumber:
		return x.code
	case p.test != nil && !isInLiteral(precedingText):
		fragment := func(branch template) expr {
			return expr{code: `sql("` + branch.render(escapeText, t.formatSQLInterpolation) + `")`}
		}
		return newConditional(*p.test, fragment(p.body), fragment(p.elseBranch)).code
	case x.isUntrusted:
		t.addNote("it splices text into its query as code, as Airflow did; see each raw()")
	}
	return "raw(" + x.code + ")"
}

// bindParameters turns a driver's placeholders into interpolations.
func bindParameters(query template, parameters expr) (out template) {
	next, precedingText := 0, ""
	for _, p := range query {
		if !p.isText() {
			out = out.add(p)
			precedingText = precedingText + "x"
			continue
		}
		from, text := len(precedingText), precedingText+p.text
		for _, position := range regexp.MustCompile(sqlLexeme).FindAllStringIndex(text, -1) {
			word := text[position[0]:position[1]]
			if position[0] < from || !strings.ContainsAny(word[:1], "%?:") || word == "::" || word == "%%" {
				continue
			}
			x := parameters.selectMember(strings.TrimSuffix(strings.TrimLeft(word, "%(:"), ")s"))
			if word == "%s" || word == "?" {
				x = newIndex(parameters, newConstant(next))
				next = next + 1
			}
			out = out.add(segment{text: strings.ReplaceAll(text[from:position[0]], "%%", "%")})
			from = position[1]
			if x.kind == ir.KindList && regexp.MustCompile(`(?i)\bin\s*$`).MatchString(text[:position[0]]) {
				out = out.add(segment{text: "("}, segment{interpolation: &x, isBindParameter: true}, segment{text: ")"})
			} else {
				out = out.add(segment{interpolation: &x, isBindParameter: true})
			}
		}
		out = out.add(segment{text: strings.ReplaceAll(text[from:], "%%", "%")})
		precedingText = text
	}
	return out
}
