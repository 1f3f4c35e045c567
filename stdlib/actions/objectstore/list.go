package objectstore

import (
	"context"
	"fmt"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/location"
	"dagc/stdlib/value"
)

// List returns the `list` action.
func List() *action.Action {
	return &action.Action{
		Keys: []action.Key{
			{
				Name: "list", Type: ir.StringType, Form: action.URLTemplate, Required: true,
				Doc: "Lists the local files or `s3://` objects that match a glob, written as for `file`.",
			},
			location.ConnKey,
		},
		Output:    ir.ListOf(ir.StringType),
		OutputDoc: "The paths or URLs that match, sorted. It may be empty.",
		Check:     func(use action.CallSite) []action.Problem { return checkFileGlob(use, "list") },
		Run:       runList,
		Simulate: func(try *action.Try, _ value.Value) error {
			_, err := renderListGlob(try)
			return err
		},
	}
}

func renderListGlob(try *action.Try) (location.Glob, error) {
	glob, err := location.RenderSearchGlob(try.Template("list"))
	if err != nil {
		return "", err
	}
	return glob, glob.ValidateFileGlob()
}

func runList(ctx context.Context, try *action.Try) (value.Value, error) {
	glob, err := renderListGlob(try)
	if err != nil {
		return nil, err
	}
	paths, err := location.FindPaths(ctx, try, glob, location.FindOptions{})
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(try.Log, "matches of %s: %d\n", glob, len(paths))
	return paths, nil
}
