package http

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"

	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/location"
	"dagc/stdlib/value"
)

func validateSaveTo(try *action.Try) error {
	if !try.Has("save_to") {
		return nil
	}
	if err := location.Validate(try.String("save_to")); err != nil {
		return fmt.Errorf("`save_to` is not valid: %w", err)
	}
	if try.Has("items") {
		return validateItemsPath(try.String("save_to"))
	}
	return nil
}

// saveResponse writes the body of response to `save_to` and returns that path.
func saveResponse(ctx context.Context, try *action.Try, response *http.Response) (_ value.Value, err error) {
	path := try.String("save_to")
	var body io.Reader = response.Body
	// The name of the file may ask for the compressed bytes.
	if !slices.Contains([]string{".gz", ".tgz", ".br", ".zst"}, filepath.Ext(path)) {
		if body, err = decompressBody(response); err != nil {
			return nil, err
		}
	}
	return saveOutput(ctx, try, func(file io.Writer) error {
		size, err := io.Copy(file, body)
		if err != nil {
			return fmt.Errorf("cannot save to %s: %w", path, err)
		}
		fmt.Fprintf(try.Log, "saved %d bytes to %s\n", size, path)
		return nil
	})
}

// saveOutput replaces `save_to` with what writeContent writes, if that and the output check succeed, and returns its path.
func saveOutput(ctx context.Context, try *action.Try, writeContent func(io.Writer) error) (value.Value, error) {
	path := try.String("save_to")
	file, err := location.Create(ctx, try, path, location.StoreConnKey.Name)
	if err != nil {
		return nil, fmt.Errorf("cannot save to %s: %w", path, err)
	}
	defer file.Abort()
	if err := writeContent(file); err != nil {
		return nil, err
	}
	if err := try.CheckOutput(path); err != nil {
		return nil, err
	}
	if err := file.Commit(); err != nil {
		return nil, fmt.Errorf("cannot save to %s: %w", path, err)
	}
	return path, nil
}
