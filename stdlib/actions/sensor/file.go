package sensor

import (
	"context"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/location"
	"dagc/stdlib/s3"
	"dagc/stdlib/value"
)

// File returns the `file` action.
func File() *action.Action {
	return &action.Action{
		Keys: []action.Key{
			{
				Name: "file", Type: ir.StringType, Form: action.URLTemplate, Required: true,
				Doc: "Waits for a local file or directory, or an `s3://` object, that matches a glob: " +
					"`*`, `?`, `[a-z]`, `{csv,tsv}`, and `**` for any depth. " +
					"A wildcard matches no hidden name. An interpolation matches only itself, unless it is the whole glob.",
			},
			{
				Name: location.ConnKey.Name, Type: ir.StringType, Form: action.Connection,
				Doc:            location.ConnKey.Doc + " A value in `defaults` applies if the glob is written with `s3://`.",
				AcceptsDefault: func(glob *action.Operand) bool { return len(glob.Text) > 0 && s3.IsURL(glob.Text[0]) },
			},
		},
		SensorOnly:    true,
		Output:        ir.ListOf(ir.StringType),
		OutputDoc:     "The paths or URLs that match, sorted. A watcher gives `{path, size, version}` for each.",
		WatcherOutput: ir.ListOf(fileVersionType),
		Check: func(use action.CallSite) []action.Problem {
			return append(location.CheckGlob(use, "file"), use.CheckConn(location.ConnKey.Name)...)
		},
		Run: findFiles,
		Simulate: func(try *action.Try, _ value.Value) error {
			_, err := location.RenderSearchGlob(try.Template("file"))
			return err
		},
	}
}

func findFiles(ctx context.Context, try *action.Try) (value.Value, error) {
	glob, err := location.RenderSearchGlob(try.Template("file"))
	if err != nil {
		return nil, err
	}
	findMatches := location.FindPaths
	if try.Task.IsWatcher() {
		findMatches = findFileVersions
	}
	paths, err := findMatches(ctx, try, glob, location.FindOptions{IncludeDirectories: true})
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		return nil, action.NotReady{Reason: "nothing matches " + string(glob)}
	}
	return paths, nil
}
