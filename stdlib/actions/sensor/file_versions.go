package sensor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/location"
	"dagc/stdlib/s3"
	"dagc/stdlib/value"
)

// maxQuietPeriod bounds how long a local file must be unmodified before a watcher reports it.
const maxQuietPeriod = 10 * time.Second

// fileVersionType describes one version of a file or an object. A directory has only one.
var fileVersionType = ir.RecordOf(
	ir.Field{Name: "path", Type: ir.StringType}, ir.Field{Name: "size", Type: ir.IntType}, ir.Field{Name: "version", Type: ir.StringType})

// findFileVersions returns a fileVersionType for each match of glob that is not still being written.
func findFileVersions(ctx context.Context, try *action.Try, glob location.Glob, options location.FindOptions) ([]value.Value, error) {
	entries, err := location.FindEntries(ctx, try, glob, options)
	if err != nil {
		return nil, err
	}
	quietPeriod := min(try.Task.Sensor.PokeInterval.Std(), maxQuietPeriod)
	var versions []value.Value
	for _, entry := range entries {
		if !s3.IsURL(entry.Path) {
			info, err := os.Stat(try.Path(entry.Path))
			switch {
			case errors.Is(err, fs.ErrNotExist):
				continue
			case err != nil:
				return nil, err
			case info.IsDir():
			case time.Since(info.ModTime()).Abs() < quietPeriod:
				continue
			default:
				entry.Size = info.Size()
				entry.Version = info.ModTime().UTC().Format(time.RFC3339Nano)
			}
		}
		versions = append(versions, map[string]value.Value{"path": entry.Path, "size": int(entry.Size), "version": entry.Version})
	}
	return versions, nil
}
