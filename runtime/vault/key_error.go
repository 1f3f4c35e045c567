package vault

import "fmt"

// KeyError reports a key that is missing, unreadable or not the one that encrypted the data. Its message contains no secret.
type KeyError struct{ error }

func (e KeyError) Unwrap() error { return e.error }

func newKeyError(format string, args ...any) error { return KeyError{fmt.Errorf(format, args...)} }
