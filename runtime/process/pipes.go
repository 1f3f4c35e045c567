package process

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// outputTimeout is how long a program's output may stay open after it has exited. It
// lets a filter such as `> >(tee x)` finish, and bounds the wait for a daemon.
const outputTimeout = 250 * time.Millisecond

// maxPipeCapacity is the largest number of unread bytes in a pipe.
const maxPipeCapacity = 1 << 20

const copyBufferBytes = 32 << 10

var copyBuffers = sync.Pool{New: func() any { return new([copyBufferBytes]byte) }}

// pipeSet connects a program to its input and its log. exec.Cmd's own pipes do not
// suffice: WaitDelay closes them, which drops unread output and kills a background
// process with SIGPIPE.
type pipeSet struct {
	childEnds []*os.File
	outputs   []outputPipe
	inputs    []inputPipe
	// channel is dagc's end of the program's channel, or nil if there is none.
	channel      *net.UnixConn
	serveChannel func(net.Conn)
	copiers      sync.WaitGroup
}

// inputPipe is the write end of a pipe, with the data to write to it.
type inputPipe struct {
	destination *os.File
	data        []byte
}

// addOutput returns the write end of a new pipe whose data is copied to destination.
func (p *pipeSet) addOutput(destination io.Writer) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.childEnds = append(p.childEnds, writer)
	p.outputs = append(p.outputs, outputPipe{reader, destination})
	return writer, nil
}

// addInput returns the read end of a new pipe, to which startCopying writes data.
func (p *pipeSet) addInput(data []byte) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.childEnds = append(p.childEnds, reader)
	p.inputs = append(p.inputs, inputPipe{writer, data})
	return reader, nil
}

// addChannel returns the program's end of a new socket pair. startCopying passes the other end to serve.
func (p *pipeSet) addChannel(serve func(net.Conn)) (*os.File, error) {
	conn, childEnd, err := newSocketPair()
	if err != nil {
		return nil, err
	}
	p.childEnds = append(p.childEnds, childEnd)
	p.channel = conn
	p.serveChannel = serve
	return childEnd, nil
}

// newSocketPair returns the ends of a Unix stream socket: one for dagc, and a blocking one for a child process.
func newSocketPair() (*net.UnixConn, *os.File, error) {
	syscall.ForkLock.RLock() // macOS has no SOCK_CLOEXEC.
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	parentEnd := os.NewFile(uintptr(fds[0]), "socket")
	defer parentEnd.Close()
	childEnd := os.NewFile(uintptr(fds[1]), "socket")
	conn, err := net.FileConn(parentEnd)
	if err != nil {
		childEnd.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), childEnd, nil
}

// closeAll closes both ends of every pipe, for a program that did not start.
func (p *pipeSet) closeAll() {
	p.closeChildEnds()
	p.closeInputs()
	if p.channel != nil {
		p.channel.Close()
	}
	for _, output := range p.outputs {
		output.source.Close()
	}
}

func (p *pipeSet) closeChildEnds() {
	for _, file := range p.childEnds {
		file.Close()
	}
}

func (p *pipeSet) closeInputs() {
	for _, input := range p.inputs {
		input.destination.Close()
	}
}

// startCopying starts a goroutine for each pipe. The program must have started.
func (p *pipeSet) startCopying() {
	p.closeChildEnds()
	for _, input := range p.inputs {
		p.copiers.Go(func() {
			_, _ = input.destination.Write(input.data) // A program may exit without reading it.
			input.destination.Close()
		})
	}
	if p.channel != nil {
		p.copiers.Go(func() {
			defer p.channel.Close()
			p.serveChannel(p.channel)
		})
	}
	for _, output := range p.outputs {
		p.copiers.Go(output.copyUntilClosed)
	}
}

// finishCopying waits until each output is closed or outputTimeout has passed, and its data is written.
func (p *pipeSet) finishCopying() {
	p.closeInputs()
	if p.channel != nil {
		// A descendant may still hold the other end. These calls fail if serveChannel has returned.
		_ = p.channel.CloseRead()
		_ = p.channel.SetWriteDeadline(time.Now())
	}
	for _, output := range p.outputs {
		_ = output.source.SetReadDeadline(time.Now().Add(outputTimeout)) // It may be closed already.
	}
	p.copiers.Wait()
}

// outputPipe is the read end of a program's stdout or stderr.
type outputPipe struct {
	source      *os.File
	destination io.Writer
}

// Write ignores the errors of destination: the log reports its own failure, and
// the program must not block on a full pipe while it is being stopped.
func (o outputPipe) Write(data []byte) (int, error) {
	_, _ = o.destination.Write(data)
	return len(data), nil
}

// copyUntilClosed copies until EOF or the read deadline. After the deadline it discards new
// data in the background, since closing the pipe would kill the process that still writes to it.
func (o outputPipe) copyUntilClosed() {
	buffer := copyBuffers.Get().(*[copyBufferBytes]byte)
	defer copyBuffers.Put(buffer)
	// The struct hides File.WriteTo, which would allocate a buffer of its own.
	if _, err := io.CopyBuffer(o, struct{ io.Reader }{o.source}, buffer[:]); !errors.Is(err, os.ErrDeadlineExceeded) {
		o.source.Close()
		return
	}
	_ = o.source.SetReadDeadline(time.Time{})
	if conn, err := o.source.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { o.copyBuffered(fd, buffer[:]) })
	}
	go func() {
		_, _ = io.Copy(io.Discard, o.source)
		o.source.Close()
	}()
}

// copyBuffered copies the data that the non-blocking pipe fd contains now, which a slow
// destination may not have consumed before the deadline.
func (o outputPipe) copyBuffered(fd uintptr, buffer []byte) {
	for remaining := maxPipeCapacity; remaining > 0; {
		n, _ := syscall.Read(int(fd), buffer)
		if n <= 0 {
			return
		}
		_, _ = o.Write(buffer[:n])
		remaining -= n
	}
}
