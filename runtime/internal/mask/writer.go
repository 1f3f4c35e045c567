package mask

import (
	"bytes"
	"io"
)

// lookbehindBytes is how much flushed input a Writer retains, so that it can recognize a wrapped base64 line.
const lookbehindBytes = 2 * minWrapWidth

// Writer masks the secrets in one stream. It delays only the bytes that may be the start of a secret.
type Writer struct {
	masker      Masker
	destination io.Writer
	// buffer[:flushed] is the lookbehind, and buffer[flushed:] is pending.
	buffer  []byte
	flushed int
	// handled is the offset in buffer up to which the output is written. It exceeds flushed inside a masked secret.
	handled int
	output  []byte
}

// NewWriter returns a writer that masks a stream and writes it to destination.
func (m Masker) NewWriter(destination io.Writer) *Writer {
	return &Writer{masker: m, destination: destination}
}

// SetMasker replaces the masker for the bytes that have not been written to the destination yet. masker must have
// every secret of the previous one.
func (w *Writer) SetMasker(masker Masker) { w.masker = masker }

func (w *Writer) Write(p []byte) (int, error) {
	if w.masker.IsEmpty() {
		return w.destination.Write(p)
	}
	w.buffer = append(w.buffer, p...)
	return len(p), w.flushTo(max(w.flushed, w.masker.findPartialMatch(w.buffer)))
}

// Flush ends the stream and writes the pending bytes.
func (w *Writer) Flush() error { return w.flushTo(len(w.buffer)) }

func (w *Writer) flushTo(end int) (err error) {
	w.output, w.handled = w.masker.appendMasked(w.output[:0], w.buffer, w.handled, end)
	discarded := max(0, end-lookbehindBytes)
	w.buffer = append(w.buffer[:0], w.buffer[discarded:]...)
	w.flushed = end - discarded
	w.handled -= discarded
	if len(w.output) > 0 {
		_, err = w.destination.Write(w.output)
	}
	return err
}

// findPartialMatch returns the offset of the longest suffix of text that is a proper prefix of a secret's encoding,
// or len(text) if there is none.
func (m Masker) findPartialMatch(text []byte) int {
	offset := len(text)
	for _, view := range listViews(text) {
		start := len(view.text)
		for _, s := range m.secrets {
			for _, encoding := range s.encodings {
				for i := max(0, len(view.text)-len(encoding)+1); i < start; i++ {
					if view.text[i] == encoding[0] && bytes.HasPrefix(encoding, view.text[i:]) {
						start = i
					}
				}
			}
		}
		offset = min(offset, view.toSourceOffset(start))
	}
	return offset
}
