// Package location gives actions streaming access to local paths and s3:// URLs.
//
// A local path is relative to the try's directory. A file or an object that is written here appears whole or not at
// all, even if the process is killed.
package location

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/s3"
)

// ConnKey names the object store's connection in an action that uses no other system.
var ConnKey = action.Key{Name: "conn", Type: ir.StringType, Form: action.Connection, Doc: StoreConnKey.Doc}

// StoreConnKey names the object store's connection in an action whose `conn` is another system.
var StoreConnKey = action.Key{
	Name: "store_conn", Type: ir.StringType, Form: action.Connection,
	Doc: "The `aws` connection for an `s3://` URL. Without it, the standard AWS credential chain applies.",
}

var schemePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*[A-Za-z][A-Za-z0-9+.-]*://`) })

// Writer writes a file or an object, which does not change until Commit.
type Writer interface {
	io.Writer
	// Commit atomically replaces the destination with the bytes written.
	Commit() error
	// Abort releases the writer, and discards the bytes unless they were committed. It must always be called.
	Abort()
}

// ValidatePrefix returns an error unless text is a local path or an s3:// URL. It may denote a directory or a bucket.
func ValidatePrefix(text string) error {
	switch {
	case text == "":
		return errors.New("the path is empty")
	case s3.IsURL(text):
		_, err := s3.ParseURL(text)
		return err
	case schemePattern().MatchString(text):
		return fmt.Errorf("%q is not supported; write a local path, or an s3:// URL with a connection that sets endpoint_url",
			schemePattern().FindString(text))
	}
	return nil
}

// Validate returns an error unless text is the path of a file or the URL of an object.
func Validate(text string) error {
	if err := ValidatePrefix(text); err != nil {
		return err
	}
	if strings.HasSuffix(text, "/") || s3.IsURL(text) && strings.Count(text, "/") < 3 {
		return fmt.Errorf("%s has no file name", text)
	}
	return nil
}

// CheckStoreConn reports an invalid `store_conn`, and each of locationKeys whose value is an invalid constant.
func CheckStoreConn(use action.CallSite, locationKeys ...string) []action.Problem {
	problems := use.CheckConn(StoreConnKey.Name)
	for _, key := range locationKeys {
		problems = append(problems, CheckConstant(use.Keys[key], Validate)...)
	}
	return problems
}

// CheckConstant reports the error of validate if operand is a constant string. The operand may be nil.
func CheckConstant(operand *action.Operand, validate func(string) error) []action.Problem {
	if operand == nil {
		return nil
	}
	if text, isString := operand.Value.(string); isString {
		if err := validate(text); err != nil {
			return []action.Problem{{Code: "bad-location", Operand: operand, Message: err.Error()}}
		}
	}
	return nil
}

// Open opens the file or the object at text for reading. An s3:// URL uses the connection that connKey names.
func Open(ctx context.Context, try *action.Try, text, connKey string) (io.ReadCloser, error) {
	store, err := newFileStore(try, text, connKey)
	if err != nil {
		return nil, err
	}
	reader, _, err := store.Open(ctx, text)
	if err != nil {
		store.Close()
		return nil, err
	}
	return storeReader{reader, store}, nil
}

// Create starts to write the file or the object at text. An s3:// URL uses the connection that connKey names.
func Create(ctx context.Context, try *action.Try, text, connKey string) (Writer, error) {
	store, err := newFileStore(try, text, connKey)
	if err != nil {
		return nil, err
	}
	writer, err := store.Create(ctx, text, s3.Metadata{})
	if err != nil {
		store.Close()
		return nil, err
	}
	return storeWriter{writer, store}, nil
}

func newFileStore(try *action.Try, text, connKey string) (Store, error) {
	if err := Validate(text); err != nil {
		return nil, err
	}
	return NewStore(try, text, connKey)
}

// storeReader is a reader that owns its store.
type storeReader struct {
	io.ReadCloser
	store Store
}

func (r storeReader) Close() error {
	defer r.store.Close()
	return r.ReadCloser.Close()
}

// storeWriter is a Writer that owns its store.
type storeWriter struct {
	Writer
	store Store
}

func (w storeWriter) Abort() {
	w.Writer.Abort()
	w.store.Close()
}
