package store

import (
	"context"
	"errors"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"dagc/spec/testutil/testenv"
)

// listConstantStatements returns the constant SQL that the portable files of the package pass to a call, by position.
func listConstantStatements() map[string]string {
	fileSet := token.NewFileSet()
	var files []*ast.File
	for _, name := range testenv.Must(filepath.Glob("*.go")) {
		isDialect := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		if !strings.HasSuffix(name, "_test.go") && !slices.ContainsFunc([]string{"sqlite", "postgres", "mysql", "copy"}, isDialect) {
			files = append(files, testenv.Must(parser.ParseFile(fileSet, name, nil, 0)))
		}
	}
	// Without imports the check fails, but it still evaluates the constants of the package.
	config := types.Config{Error: func(error) {}}
	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
	_, _ = config.Check("store", fileSet, files, info)
	statements := map[string]string{}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			call, isCall := node.(*ast.CallExpr)
			if !isCall {
				continue
			}
			for _, arg := range call.Args {
				if value := info.Types[arg].Value; value != nil && value.Kind() == constant.String && isStatement(constant.StringVal(value)) {
					statements[fileSet.Position(arg.Pos()).String()] = constant.StringVal(value)
				}
			}
		}
	}
	return statements
}

// isStatement excludes the first argument of insertAll, which lacks its rows, and the query of queryByKeys.
func isStatement(text string) bool {
	tokens := parseSQL(text)
	if tokens.hasPrefix("INSERT") {
		return tokens.contains("VALUES") || tokens.contains("SELECT")
	}
	return !strings.HasSuffix(text, " IN ") && slices.Contains([]string{"SELECT", "UPDATE", "DELETE", "WITH"}, tokens.getText(0))
}

// isStatementError reports whether the server rejected a statement regardless of its arguments.
func isStatementError(err error) bool {
	if serverErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return strings.HasPrefix(serverErr.Code, "42")
	}
	// These are the numbers of a violated NOT NULL, UNIQUE or FOREIGN KEY constraint.
	return errors.Is(err, errNotPortable) || !slices.Contains([]uint16{0, 1048, 1062, 1451, 1452}, getMySQLErrorCode(err))
}

var errRollBack = errors.New("roll back")

// newSampleValue returns a value of valueType in which no boolean, number, string, slice or pointer is zero.
func newSampleValue(ctx context.Context, valueType reflect.Type, depth int) reflect.Value {
	value := reflect.New(valueType).Elem()
	switch kind := valueType.Kind(); {
	case depth > 4 || valueType == reflect.TypeFor[Order]() || valueType == reflect.TypeFor[Conditions]():
	case valueType == reflect.TypeFor[context.Context]():
		value.Set(reflect.ValueOf(ctx))
	case valueType == reflect.TypeFor[time.Time]():
		value.Set(reflect.ValueOf(baseDate))
	case kind == reflect.Bool:
		value.SetBool(true)
	case kind == reflect.String:
		value.SetString("1")
	case value.CanInt():
		value.SetInt(1)
	case kind == reflect.Uint8:
		value.SetUint('1')
	case kind == reflect.Slice:
		value = reflect.Append(value, newSampleValue(ctx, valueType.Elem(), depth+1))
	case kind == reflect.Pointer:
		value.Set(newSampleValue(ctx, valueType.Elem(), depth+1).Addr())
	case kind == reflect.Struct:
		for field, fieldValue := range value.Fields() {
			if field.IsExported() {
				fieldValue.Set(newSampleValue(ctx, field.Type, depth+1))
			}
		}
	}
	sample := reflect.New(valueType).Elem()
	sample.Set(value)
	return sample
}

// callWithSampleArguments returns the error of method, and nil if it panics for such arguments.
func callWithSampleArguments(ctx context.Context, method reflect.Value) (err error) {
	defer func() { _ = recover() }()
	var args []reflect.Value
	for parameter := range method.Type().Ins() {
		args = append(args, newSampleValue(ctx, parameter, 0))
	}
	call := method.Call
	if method.Type().IsVariadic() {
		call = method.CallSlice
	}
	results := call(args)
	err, _ = reflect.TypeAssert[error](results[len(results)-1])
	return err
}

// A new statement needs no test of its own to be checked on each server.
func TestStatements_AreValid(t *testing.T) {
	s := mustOpenURL(t, requireMigratedServer(t, ""))
	addRun(t, s, "1", "", baseDate)
	check := func(name string, change func(*Tx) error) {
		err := s.Write(t.Context(), func(tx *Tx) error {
			changeErr := change(tx)
			_, queueErr := tx.exec(`SELECT 1`) // This executes the statements that PostgreSQL's connection has queued.
			return errors.Join(changeErr, queueErr, errRollBack)
		})
		if isStatementError(err) {
			t.Errorf("%s: %v", name, err)
		}
	}
	statements := listConstantStatements()
	if len(statements) < 80 {
		t.Errorf("found only %d constant statements", len(statements))
	}
	for position, statement := range statements {
		// Every other argument can be NULL.
		statement = strings.NewReplacer("LIMIT ?", "LIMIT 1", "OFFSET ?", "OFFSET 1").Replace(statement)
		check(position, func(tx *Tx) error {
			return tx.execAll(make([]any, strings.Count(statement, "?")), statement)
		})
	}
	// The statements that are built at run time are reached through the methods, with every filter set.
	scope := newSampleValue(t.Context(), reflect.TypeFor[*Scope](), 0).Interface().(*Scope)
	scope.Pools = append(scope.Pools, "a*")
	for _, ctx := range []context.Context{t.Context(), WithScope(t.Context(), scope)} {
		for method := range reflect.TypeFor[*Tx]().Methods() {
			check(method.Name, func(tx *Tx) error { return callWithSampleArguments(ctx, reflect.ValueOf(tx).Method(method.Index)) })
		}
	}
}
