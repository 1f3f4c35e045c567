package http

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// itemSink receives the items of each page.
type itemSink interface {
	add(items []value.Value, page jsonPage) error
}

// readItems returns the items of all pages, or saves them and returns the path.
func (c *call) readItems(ctx context.Context) (value.Value, error) {
	if c.try.Has("save_to") {
		return c.saveItems(ctx)
	}
	sink := &itemList{items: []value.Value{}}
	if err := c.fetchPages(ctx, sink); err != nil {
		return nil, err
	}
	fmt.Fprintln(c.try.Log, "items:", len(sink.items))
	return sink.items, nil
}

func (c *call) saveItems(ctx context.Context) (value.Value, error) {
	return saveOutput(ctx, c.try, func(file io.Writer) error {
		buffer := bufio.NewWriterSize(file, 64<<10)
		sink := &itemWriter{writer: buffer}
		closeCompressor := func() error { return nil }
		if strings.EqualFold(path.Ext(c.try.String("save_to")), ".gz") {
			compressor := gzip.NewWriter(buffer)
			sink.writer = compressor
			closeCompressor = compressor.Close
		}
		if err := c.fetchPages(ctx, sink); err != nil {
			return err
		}
		fmt.Fprintln(c.try.Log, "items:", sink.itemCount)
		return errors.Join(closeCompressor(), buffer.Flush())
	})
}

// validateItemsPath rejects a destination whose extension denotes another format than JSON Lines.
func validateItemsPath(destination string) error {
	extension := path.Ext(strings.TrimSuffix(strings.ToLower(destination), ".gz"))
	if !slices.Contains([]string{".jsonl", ".ndjson"}, extension) {
		return errors.New("`items` are saved as JSON Lines, so `save_to` must end in .jsonl or .ndjson, with an optional .gz")
	}
	return nil
}

// itemList collects items up to the size limit of an output.
type itemList struct {
	items     []value.Value
	jsonBytes int
}

func (l *itemList) add(items []value.Value, _ jsonPage) error {
	data, err := value.ToJSON(items)
	if err != nil {
		return err
	}
	l.jsonBytes += len(data)
	if l.jsonBytes > ir.MaxOutputBytes {
		return fmt.Errorf("the items exceed the limit of %d MiB on an output; stream them with `save_to`", ir.MaxOutputBytes>>20)
	}
	l.items = append(l.items, items...)
	return nil
}

// itemWriter writes items as JSON Lines.
type itemWriter struct {
	writer    io.Writer
	itemCount int
}

func (w *itemWriter) add(items []value.Value, page jsonPage) error {
	lines, err := page.encodeItems(items)
	if err != nil {
		return err
	}
	for _, line := range lines {
		if _, err := w.writer.Write(append(line, '\n')); err != nil {
			return err
		}
		w.itemCount++
	}
	return nil
}
