package objectstore

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/location"
	"dagc/stdlib/s3"
	"dagc/stdlib/value"
)

const maxConcurrentDeletes = 16

// Delete returns the `delete` action.
func Delete() *action.Action {
	return &action.Action{
		Keys: []action.Key{
			{
				Name: "delete", Type: ir.StringType, Form: action.URLTemplate, Required: true,
				Doc: "Deletes the local files or `s3://` objects that match a glob. An interpolation matches only itself; " +
					"if it is empty, the task fails and deletes nothing.",
			},
			location.ConnKey,
		},
		Output:    ir.IntType,
		OutputDoc: "The number of files or objects deleted. It may be zero.",
		Check:     func(use action.CallSite) []action.Problem { return checkFileGlob(use, "delete") },
		Run:       runDelete,
		Simulate: func(try *action.Try, _ value.Value) error {
			_, err := renderDeleteGlob(try.Template("delete"))
			return err
		},
	}
}

// renderDeleteGlob rejects a template in which an interpolation could widen the glob.
func renderDeleteGlob(template value.Template) (location.Glob, error) {
	for i, interpolation := range template.Interpolations {
		if err := validateInterpolation(interpolation, strings.Join(template.Text[:i+1], "")); err != nil {
			return "", action.Fatal{Err: fmt.Errorf("nothing was deleted: interpolation %d of `delete` %w", i+1, err)}
		}
	}
	glob, err := location.RenderGlob(template)
	if err != nil {
		return "", err
	}
	if strings.Contains(strings.TrimPrefix(string(glob), s3.Scheme), "//") {
		return "", action.Fatal{Err: fmt.Errorf("nothing was deleted: %s has an empty path segment", glob)}
	}
	return glob, glob.ValidateFileGlob()
}

// validateInterpolation returns an error unless interpolation is a literal part of a path. precedingText is the
// template's text before it.
func validateInterpolation(interpolation value.Value, precedingText string) error {
	if interpolation == nil {
		return errors.New("is nil")
	}
	text, err := value.Text(interpolation)
	if err != nil {
		return fmt.Errorf("is invalid: %w", err)
	}
	_, isRaw := interpolation.(value.Raw)
	segments := strings.Split(text, "/")
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("is empty")
	case isRaw:
		return errors.New("is a raw(); write the wildcards in the string itself")
	case strings.Count(precedingText, "{") > strings.Count(precedingText, "}"),
		strings.Count(precedingText, "[") > strings.Count(precedingText, "]"):
		return errors.New("is inside braces or brackets")
	case strings.HasSuffix(text, "/"):
		return fmt.Errorf("ends with a slash: %q", text)
	case slices.Contains(segments, "..") || slices.Contains(segments[1:], ".") || text == ".":
		return fmt.Errorf("has a . or .. segment: %q", text)
	}
	return nil
}

func runDelete(ctx context.Context, try *action.Try) (value.Value, error) {
	glob, err := renderDeleteGlob(try.Template("delete"))
	if err != nil {
		return nil, err
	}
	if !s3.IsURL(string(glob)) {
		if _, err := try.ResolveWritablePath(string(glob)); err != nil {
			return nil, err
		}
	}
	store, err := location.NewStore(try, string(glob), location.ConnKey.Name)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	entries, err := store.Find(ctx, glob, location.FindOptions{NoFollow: true})
	if err != nil {
		return nil, fmt.Errorf("cannot search %s: %w", glob, err)
	}
	if len(entries) == 0 {
		if err := rejectLocalDirectory(try, glob); err != nil {
			return nil, fmt.Errorf("nothing was deleted: %w", err)
		}
	}
	if err := try.CheckOutput(len(entries)); err != nil {
		return nil, err
	}
	logger := log.New(try.Log, "", 0)
	logger.Printf("matches of %s: %d", glob, len(entries))
	return len(entries), runConcurrently(ctx, maxConcurrentDeletes, entries, func(ctx context.Context, entry location.Entry) error {
		if err := store.Delete(ctx, entry.Path); err != nil {
			return fmt.Errorf("cannot delete %s: %w", entry.Path, err)
		}
		logger.Printf("deleted %s", entry.Path)
		return nil
	})
}
