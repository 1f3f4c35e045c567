// Package progress displays the progress and the summary of a run.
//
// Each line names its task: `load | text` is the task's output, and `load: state` is a state change. On a
// terminal the lines are colored, and a footer that is redrawn in place lists the active tasks.
package progress

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"

	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

const (
	frameInterval = 100 * time.Millisecond
	// maxBufferedBytes is the buffer size at which output is flushed before the next frame.
	maxBufferedBytes = 64 << 10
	// maxListedTasks is the instance count above which a terminal shows lines only for failed tasks.
	maxListedTasks = 200
)

// Display is the service.Observer that writes human-readable output.
type Display struct {
	mutex sync.Mutex
	out   io.Writer
	// rows returns the terminal's height. It is nil if out is no terminal.
	rows    func() int
	palette Palette
	lines   bytes.Buffer
	// footerHeight is the number of lines that the footer has on the screen.
	footerHeight, frame int
	ticker              *time.Timer
	// isPrompting hides the footer while the user types an answer.
	closed, isPrompting bool

	startTime time.Time
	states    map[engine.Key]engine.State
	// counts contains the number of tasks in each state, excluding hooks.
	counts map[engine.State]int
	// activeInstances contains what is running, or waiting for a time or an event.
	activeInstances map[engine.Key]engine.Instance
	failedInstances map[engine.Key]engine.Instance
}

// New returns a display on out, which is live if that is a terminal.
func New(out *os.File) *Display {
	d := &Display{
		out: out, palette: PaletteOf(out), startTime: time.Now(), states: map[engine.Key]engine.State{},
		counts: map[engine.State]int{}, activeInstances: map[engine.Key]engine.Instance{}, failedInstances: map[engine.Key]engine.Instance{},
	}
	if isTerminal(out) {
		d.rows = func() int {
			_, rows, _ := term.GetSize(int(out.Fd()))
			return rows
		}
	}
	return d
}

// Began implements service.Observer.
func (d *Display) Began(run *service.Run, instances iter.Seq[engine.Instance]) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for instance := range instances {
		d.trackInstance(&instance)
	}
	verb, keptSuffix := "Running", ""
	if run.Record.Status.Round > 0 {
		verb = "Resuming"
		keptSuffix = fmt.Sprintf(", keeping %s", english.Plural(d.counts[engine.Success], "success", ""))
	}
	fmt.Fprintf(&d.lines, "%s %s for %s%s %s\n", verb, d.palette.Bold(run.DagID), FormatDate(run.LogicalDate), keptSuffix, d.palette.Dim("("+run.RunID+")"))
	d.flush()
}

// Logged implements service.Observer.
func (d *Display) Logged(key engine.Key, line []byte) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.rows != nil {
		// A progress bar would write over the task's name.
		line = bytes.TrimRight(line, "\r")
		line = line[bytes.LastIndexByte(line, '\r')+1:]
	}
	d.lines.WriteString(d.palette.Dim(key.String() + " | "))
	d.lines.Write(line)
	if d.rows != nil && bytes.IndexByte(line, '\x1b') >= 0 {
		d.lines.WriteString(resetStyle)
	}
	d.lines.WriteByte('\n')
	d.scheduleFlush()
}

// WriteNote writes a line that belongs to no task.
func (d *Display) WriteNote(text string) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.lines.WriteString(d.palette.State(engine.UpForRetry, text) + "\n")
	d.flush()
}

// Recorded implements service.Observer.
func (d *Display) Recorded(u service.Update) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	endedTries := make(map[engine.Key]*store.Try, len(u.Ended))
	for i := range u.Ended {
		endedTries[u.Ended[i].Key] = &u.Ended[i]
	}
	d.writeRepeatedTries(u)
	var startedInstances []*engine.Instance
	for i := range u.Changed {
		instance := &u.Changed[i]
		before := d.activeInstances[instance.Key]
		if try := endedTries[instance.Key]; try != nil && try.State == engine.Failed && instance.State != engine.Failed {
			d.writeStatusLine(instance.Key, try.Label, engine.UpForRetry, describeFailedTry(instance, try))
		}
		if hasChanged := d.trackInstance(instance); instance.State == engine.Running {
			if before.Try != instance.Try && d.rows == nil {
				startedInstances = append(startedInstances, instance)
			}
		} else if hasChanged || instance.State.IsTerminal() && endedTries[instance.Key] != nil {
			d.writeStateChange(instance, endedTries[instance.Key])
		}
	}
	for _, instance := range startedInstances {
		d.writeStatusLine(instance.Key, "", engine.Running, "running"+formatTrySuffix(instance.Try, instance.Iteration))
	}
	d.scheduleFlush()
}

// trackInstance counts an instance, and reports whether its state is new.
func (d *Display) trackInstance(i *engine.Instance) bool {
	before, isTracked := d.states[i.Key]
	d.states[i.Key] = i.State
	if i.Hook == "" {
		if isTracked {
			d.counts[before]--
		}
		d.counts[i.State]++
	}
	switch i.State {
	case engine.Running, engine.UpForRetry, engine.UpForReschedule, engine.Deferred:
		d.activeInstances[i.Key] = *i
	case engine.Scheduled: // A sensor stays in the footer between pokes.
	default:
		delete(d.activeInstances, i.Key)
	}
	delete(d.failedInstances, i.Key)
	if i.State == engine.Failed {
		d.failedInstances[i.Key] = *i
	}
	return before != i.State
}

// writeStateChange writes the line for an instance that stopped running. try is the try that just ended, or
// nil.
func (d *Display) writeStateChange(i *engine.Instance, try *store.Try) {
	isWaiting := i.State == engine.UpForReschedule || i.State == engine.Deferred
	switch {
	case d.rows != nil && i.State != engine.Failed && (isWaiting || len(d.states) > maxListedTasks):
	case isWaiting && i.Poke == 1:
		d.writeStatusLine(i.Key, "", i.State, describeWait(i))
	case i.State.IsTerminal() && i.State.IsVisible() && i.Cause != engine.ByOnly:
		if try == nil {
			try = &store.Try{}
		}
		d.writeStatusLine(i.Key, try.Label, i.State, describeEnd(i, try))
	}
}

func (d *Display) writeStatusLine(key engine.Key, label string, state engine.State, text string) {
	if d.rows != nil {
		d.lines.WriteString(d.palette.State(state, getStateIcon(state)) + " ")
	}
	d.lines.WriteString(FormatName(key, label))
	d.lines.WriteString(": ")
	d.lines.WriteString(d.palette.State(state, text))
	d.lines.WriteByte('\n')
}

// Close erases the footer and flushes the buffered lines.
func (d *Display) Close() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.closed = true
	d.flush()
}

func (d *Display) scheduleFlush() {
	if d.lines.Len() >= maxBufferedBytes {
		d.flush()
	} else if d.ticker == nil {
		d.ticker = time.AfterFunc(frameInterval, func() {
			d.mutex.Lock()
			defer d.mutex.Unlock()
			d.ticker = nil
			d.frame++
			d.flush()
			if d.rows != nil && !d.closed {
				d.scheduleFlush()
			}
		})
	}
}

// flush writes the waiting lines where the footer was, and the footer below them.
func (d *Display) flush() {
	text := d.lines.Bytes()
	if d.rows != nil {
		text = d.withFooter(text)
	}
	if len(text) > 0 {
		// A write error, such as a closed pipe, must not stop the run.
		_, _ = d.out.Write(text)
	}
	d.lines.Reset()
}
