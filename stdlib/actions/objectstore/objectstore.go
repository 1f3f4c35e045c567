// Package objectstore implements the actions that copy, list and delete local files and objects in S3 buckets.
//
// Each file or object appears whole or not at all. An interpolation never widens what `copy` or `delete` matches.
package objectstore

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/location"
)

// checkFileGlob reports the problems of the glob in key, which must match files, and of the connection.
func checkFileGlob(use action.CallSite, key string) []action.Problem {
	problems := location.CheckGlob(use, key)
	err := location.Glob(strings.Join(use.Keys[key].Text, "x/x")).ValidateFileGlob()
	if len(problems) == 0 && err != nil {
		problems = append(problems, action.Problem{
			Code: "bad-glob", Operand: use.Keys[key], Message: "this glob matches no file",
			Help: "for every file in a directory, end it with `/**`",
		})
	}
	return slices.Concat(problems, use.CheckConn(location.ConnKey.Name))
}

// runConcurrently calls process for each of items, at most limit at a time, and stops at the first error.
func runConcurrently[T any](ctx context.Context, limit int, items []T, process func(context.Context, T) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for _, item := range items {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(func() error { return process(groupCtx, item) })
	}
	err := group.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
