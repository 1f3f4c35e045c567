package store

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// In MySQL, text is stored in binary columns, which compare and sort by bytes, without padding or case folding.
// InnoDB limits the declared size of an index, so a column is either bounded and indexed whole, or unbounded and
// indexed by a prefix. A unique key that does not fit is enforced on SHA-256 digests.
const (
	maxIndexBytes    = 3072
	indexPrefixBytes = 255
	digestBytes      = 32
	integerBytes     = 8
	unboundedBytes   = math.MaxInt32
	// identifierBytes is the maximum size of 250 characters.
	identifierBytes = 1000
)

// getBoundedColumnBytes returns the maximum size of the text columns with this name, which most keys consist of.
func getBoundedColumnBytes(column string) (size int, isBounded bool) {
	switch strings.Trim(column, "`") {
	case "hook", "kind", "state", "hash":
		return 255, true
	case "dag_id", "run_id":
		return identifierBytes, true
	case "task", "run":
		return maxTaskIDBytes, true
	}
	return 0, false
}

// mysqlSchema translates the statements of the migrations, which it must be given in order from the first.
// It maps the name of each table to the table.
type mysqlSchema map[string]*mysqlTable

type mysqlTable struct {
	columnBytes map[string]int
	// definitions contains the columns and keys of the statement that is being translated.
	definitions   []string
	hasPrimaryKey bool
}

// translateDDL returns statement in MySQL's syntax, and false if it does not change the schema.
func (s mysqlSchema) translateDDL(statement sqlTokens) (text string, isDDL bool) {
	tokens, _ := statement.remove("IF", "NOT", "EXISTS")
	name := tokens.getText(2)
	switch {
	case tokens.hasPrefix("CREATE", "TABLE") && len(tokens) > 3:
		s[name] = newMySQLTable(tokens[3].group.split(","))
		definitions := strings.Join(s[name].definitions, ", ")
		return "CREATE TABLE " + name + " (" + definitions + ") " + mysqlTableOptions, true
	case tokens.hasPrefix("CREATE", "INDEX") && len(tokens) > 5 && s[tokens.getText(4)] != nil:
		columns := tokens[5].group.split(",")
		// There are no partial indexes. A Boolean predicate becomes the first column instead.
		_, predicate, _ := tokens.cut("WHERE")
		if predicate, _ = predicate.remove("NOT"); len(predicate) == 1 {
			columns = slices.Insert(columns, 0, predicate)
		}
		return tokens[:5].String() + " " + s[tokens.getText(4)].formatIndex(columns), true
	case tokens.hasPrefix("ALTER", "TABLE", name, "ADD", "COLUMN") && s[name] != nil:
		s[name].definitions = nil
		s[name].addColumn(tokens[5:])
		return "ALTER TABLE " + name + " ADD " + strings.Join(s[name].definitions, ", ADD "), true
	}
	return statement.String(), slices.Contains([]string{"CREATE", "ALTER", "DROP"}, tokens.getText(0))
}

const mysqlTableOptions = "ENGINE = INNODB ROW_FORMAT = DYNAMIC"

func newMySQLTable(definitions []sqlTokens) *mysqlTable {
	t := &mysqlTable{columnBytes: map[string]int{}}
	for _, definition := range definitions {
		switch {
		case definition.hasPrefix("PRIMARY", "KEY"), definition.hasPrefix("UNIQUE"):
			t.addUniqueKey(definition[len(definition)-1].group.split(","), definition.hasPrefix("PRIMARY"))
		case strings.HasPrefix(definition.getText(0), "`"):
			t.addColumn(definition)
		default:
			t.definitions = append(t.definitions, definition.String())
		}
	}
	if !t.hasPrimaryKey { // Group replication and sql_require_primary_key require one.
		t.definitions = append(t.definitions, "`surrogate_id` BIGINT AUTO_INCREMENT INVISIBLE PRIMARY KEY")
	}
	return t
}

// addColumn adds a column, and its constraints as separate definitions. MySQL 8 ignores an inline REFERENCES.
func (t *mysqlTable) addColumn(definition sqlTokens) {
	name, columnType := definition.getText(0), definition.getText(1)
	options, isPrimaryKey := definition[2:].remove("PRIMARY", "KEY")
	options, isUnique := options.remove("UNIQUE")
	options, isGenerated := options.remove("AUTOINCREMENT")
	options, reference, isForeignKey := options.cut("REFERENCES")
	t.columnBytes[name] = integerBytes
	switch {
	case isGenerated:
		columnType = "BIGINT AUTO_INCREMENT"
	case columnType == "INTEGER":
		columnType = "BIGINT"
	case columnType == "TEXT" || columnType == "BYTEA":
		t.columnBytes[name] = chooseTextBytes(name, isPrimaryKey, isForeignKey)
		columnType = fmt.Sprintf("VARBINARY(%d)", t.columnBytes[name])
	}
	if t.columnBytes[name] == unboundedBytes {
		columnType = "LONGBLOB"
		if before, after, hasDefault := options.cut("DEFAULT"); hasDefault { // That of a blob must be an expression.
			options = slices.Concat(before, sqlTokens{newFragment("DEFAULT"), newGroup(after[:1])}, after[1:])
		}
	}
	t.definitions = append(t.definitions, name+" "+columnType+" "+options.String())
	if isPrimaryKey || isUnique {
		t.addUniqueKey([]sqlTokens{definition[:1]}, isPrimaryKey)
	}
	if isForeignKey {
		t.definitions = append(t.definitions, "FOREIGN KEY ("+name+") REFERENCES "+reference.String())
	}
}

// chooseTextBytes returns the maximum size of a text column. Both ends of a foreign key must be indexed whole.
func chooseTextBytes(column string, isPrimaryKey, isForeignKey bool) int {
	switch size, isBounded := getBoundedColumnBytes(column); {
	case isBounded:
		return size
	case isForeignKey:
		return identifierBytes
	case isPrimaryKey:
		return maxIndexBytes
	}
	return unboundedBytes
}

// addUniqueKey adds a primary or unique key. If it needs digests, a second index serves its lookups.
func (t *mysqlTable) addUniqueKey(columns []sqlTokens, isPrimary bool) {
	oversizedColumns := t.findOversizedColumns(columns, digestBytes)
	if isPrimary && len(oversizedColumns) == 0 {
		t.hasPrimaryKey = true
		t.definitions = append(t.definitions, "PRIMARY KEY "+formatKey(columns, nil, nil))
		return
	}
	formatDigestName := func(column string) string { return strings.TrimSuffix(column, "`") + "_digest`" }
	for _, column := range oversizedColumns {
		digest := formatDigestName(column)
		if t.columnBytes[digest] == 0 {
			t.columnBytes[digest] = digestBytes
			t.definitions = append(t.definitions,
				fmt.Sprintf("%s BINARY(%d) AS (UNHEX(SHA2(%s, 256))) STORED INVISIBLE", digest, digestBytes, column))
		}
	}
	t.definitions = append(t.definitions, "UNIQUE "+formatKey(columns, oversizedColumns, formatDigestName))
	if len(oversizedColumns) > 0 {
		t.definitions = append(t.definitions, "INDEX "+t.formatIndex(columns))
	}
}

// formatIndex returns the column list of a non-unique index.
func (t *mysqlTable) formatIndex(columns []sqlTokens) string {
	return formatKey(columns, t.findOversizedColumns(columns, indexPrefixBytes), func(column string) string {
		return fmt.Sprintf("%s(%d)", column, indexPrefixBytes)
	})
}

// findOversizedColumns returns the largest columns, which must shrink to reducedBytes for their index to fit.
func (t *mysqlTable) findOversizedColumns(columns []sqlTokens, reducedBytes int) []string {
	var names []string
	totalBytes := 0
	for _, column := range columns {
		names = append(names, column.getText(0))
		totalBytes += t.columnBytes[column.getText(0)]
	}
	slices.SortStableFunc(names, func(a, b string) int { return t.columnBytes[b] - t.columnBytes[a] })
	count := 0
	for ; totalBytes > maxIndexBytes && count < len(names); count++ {
		totalBytes -= t.columnBytes[names[count]] - reducedBytes
	}
	return names[:count]
}

// formatKey returns the column list of an index, with reduce applied to oversizedColumns.
func formatKey(columns []sqlTokens, oversizedColumns []string, reduce func(column string) string) string {
	parts := make([]string, len(columns))
	for index, column := range columns {
		if name := column.getText(0); slices.Contains(oversizedColumns, name) {
			column = slices.Concat(sqlTokens{newFragment(reduce(name))}, column[1:])
		}
		parts[index] = column.String()
	}
	return "(" + strings.Join(parts, ", ") + ")"
}
