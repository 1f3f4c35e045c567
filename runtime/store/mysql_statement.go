package store

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// mysqlStatement is the translation of a portable statement.
type mysqlStatement struct {
	text string
	// returnsID replaces RETURNING id: the result is the generated id, or no row if none was inserted.
	returnsID bool
	// ignoresDuplicate replaces ON CONFLICT DO NOTHING for one row: a duplicate key means no affected row.
	ignoresDuplicate bool
}

// errNotPortable rejects a statement that has no equivalent in MySQL.
var errNotPortable = errors.New("cannot translate the statement for MySQL")

// mysqlTranslator translates one statement from the syntax that SQLite and PostgreSQL share.
type mysqlTranslator struct {
	isMariaDB bool
	// restrictedTable is the statement's target if the server rejects a subquery that reads it directly.
	restrictedTable string
}

func translateForMySQL(query string, isMariaDB bool) (statement mysqlStatement, err error) {
	tokens := parseSQL(query)
	translator := mysqlTranslator{isMariaDB: isMariaDB}
	switch {
	case tokens.hasPrefix("INSERT", "INTO"):
		if tokens.contains("VALUES") {
			translator.restrictedTable = tokens.getText(2)
		}
		tokens, err = statement.translateInsert(tokens)
	case tokens.hasPrefix("UPDATE"):
		if !isMariaDB {
			translator.restrictedTable = tokens.getText(1)
		}
		_, assignments, _ := tokens.cut("SET")
		assignments, _, _ = assignments.cut("WHERE")
		err = checkAssignmentOrder(assignments)
	case tokens.hasPrefix("DELETE", "FROM") && !isMariaDB:
		translator.restrictedTable = tokens.getText(2)
	}
	if err == nil && tokens.contains("RETURNING") {
		err = errors.New("RETURNING is limited to `RETURNING id` after the insertion of one row")
	}
	if err != nil {
		return statement, fmt.Errorf("%w: %w: %s", errNotPortable, err, query)
	}
	statement.text = translator.translateTokens(tokens).String()
	return statement, nil
}

// translateInsert translates the ON CONFLICT and RETURNING clauses. It never uses INSERT IGNORE, which also
// truncates values and ignores foreign keys.
func (s *mysqlStatement) translateInsert(tokens sqlTokens) (sqlTokens, error) {
	_, rows, hasValues := tokens.cut("VALUES")
	isSingleRow := hasValues && rows.getText(1) != ","
	if isSingleRow && !tokens.contains("DO", "UPDATE") {
		tokens, s.returnsID = tokens.remove("RETURNING", "`id`")
	}
	insert, conflictClause, hasConflictClause := tokens.cut("ON", "CONFLICT")
	if !hasConflictClause || tokens.contains("RETURNING") {
		return tokens, nil
	}
	_, assignments, isUpdate := conflictClause.cut("DO", "UPDATE", "SET")
	switch {
	case isUpdate:
	case isSingleRow:
		s.ignoresDuplicate = true
		return insert, nil
	case len(insert) < 4 || len(insert[3].group) == 0:
		return nil, errors.New("ON CONFLICT requires a list of columns after the table")
	default:
		column := newFragment(insert[2].text + "." + insert[3].group[0].text)
		assignments = sqlTokens{column, newFragment("="), column}
	}
	return slices.Concat(insert, sqlTokens{newFragment("ON DUPLICATE KEY UPDATE")}, assignments), checkAssignmentOrder(assignments)
}

// checkAssignmentOrder rejects an assignment that reads the target of an earlier one. MySQL would read the new
// value, and the other databases the old.
func checkAssignmentOrder(assignments sqlTokens) error {
	var assignedColumns []string
	for _, assignment := range assignments.split(",") {
		for _, column := range assignedColumns {
			if readsColumn(assignment[1:], column) {
				return fmt.Errorf("the assignment to %s must precede that to %s, which it reads", assignment[0], column)
			}
		}
		assignedColumns = append(assignedColumns, assignment.getText(0))
	}
	return nil
}

func readsColumn(expression sqlTokens, column string) bool {
	return slices.ContainsFunc(expression, func(token sqlToken) bool {
		if token.text == "" {
			return !token.group.hasPrefix("SELECT") && readsColumn(token.group, column)
		}
		return strings.HasSuffix(token.text, column) && !strings.HasPrefix(token.text, excludedPrefix)
	})
}

const excludedPrefix = "`excluded`."

// translateTokens translates the expressions and subqueries in tokens.
func (t mysqlTranslator) translateTokens(tokens sqlTokens) (result sqlTokens) {
	lacksFromClause := false
	for index := 0; index < len(tokens); index++ {
		token, previous := tokens[index], tokens.getText(index-1)
		switch {
		case token.text == "":
			token = t.translateGroup(previous, token.group)
			if previous == "SUBSTR" { // Its result must compare as bytes again.
				result = result[:len(result)-1]
				token = newFragment("CAST(SUBSTR" + token.String() + " AS BINARY)")
			}
		case token.text == "SELECT" || token.text == "FROM":
			lacksFromClause = token.text == "SELECT"
		case token.text == "WHERE" && lacksFromClause:
			token.text = "FROM DUAL WHERE"
		case token.text == "LENGTH":
			token.text = "CHAR_LENGTH"
		case token.text == "/":
			token.text = "DIV"
		case strings.HasPrefix(token.text, excludedPrefix):
			token.text = "VALUES(" + strings.TrimPrefix(token.text, excludedPrefix) + ")"
		case tokens[index:].hasPrefix("DESC", "NULLS", "LAST"): // MySQL sorts NULL as the least value.
			index += 2
		case tokens[index+1:].hasPrefix("NULLS", "LAST") && (previous == "BY" || previous == ","):
			token.text += " IS NULL, " + token.text
			index += 2
		}
		result = append(result, token)
	}
	return result
}

// translateGroup translates the parenthesized tokens that follow the word previous.
func (t mysqlTranslator) translateGroup(previous string, tokens sqlTokens) sqlToken {
	translated := t.translateTokens(tokens)
	switch {
	case previous == "CAST" && len(tokens) > 0:
		castTypes := map[string]string{
			"TEXT": "BINARY", "BYTEA": "BINARY", "INTEGER": "SIGNED", "BIGINT": "SIGNED", "BOOLEAN": "SIGNED",
		}
		if castType, ok := castTypes[tokens.getText(len(tokens)-1)]; ok {
			translated[len(translated)-1].text = castType
		}
	case slices.Contains([]string{"LOWER", "UPPER", "SUBSTR", "LENGTH"}, previous):
		// Text is stored as bytes, and these functions operate on characters.
		collation := "utf8mb4_0900_bin"
		if t.isMariaDB {
			collation = "utf8mb4_nopad_bin"
		}
		argument, _, _ := translated.cut(",")
		characters := newFragment("CONVERT(" + argument.String() + " USING utf8mb4) COLLATE " + collation)
		translated = slices.Concat(sqlTokens{characters}, translated[len(argument):])
	case tokens.hasPrefix("SELECT") && t.requiresDerivedTable(previous, tokens):
		return newGroup(sqlTokens{newFragment("SELECT /*+ NO_MERGE(derived) */ * FROM (" + translated.String() + ") derived")})
	}
	return newGroup(translated)
}

// requiresDerivedTable reports whether subquery must be materialized. After IN, MySQL rejects LIMIT, and executes
// a UNION once for each row of the outer table.
func (t mysqlTranslator) requiresDerivedTable(previous string, subquery sqlTokens) bool {
	if previous == "IN" && (subquery.contains("LIMIT") || subquery.contains("UNION")) {
		return true
	}
	table := t.restrictedTable
	return table != "" && (subquery.contains("FROM", table) || subquery.contains("JOIN", table))
}
