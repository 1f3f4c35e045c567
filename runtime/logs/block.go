package logs

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
)

// MaxBlockBytes bounds the text of a Block.
const MaxBlockBytes = 1 << 20

// Block is a part of a log, compressed in the Snappy block format.
type Block []byte

// BlockSink is a Sink that stores blocks without decompressing them.
type BlockSink interface {
	AppendBlock(Key, Block) error
}

var compressionBuffers = sync.Pool{New: func() any { return new([]byte) }}

// NewBlock compresses text, which has at most MaxBlockBytes.
func NewBlock(text []byte) Block {
	buffer := compressionBuffers.Get().(*[]byte)
	defer compressionBuffers.Put(buffer)
	*buffer = s2.EncodeSnappy((*buffer)[:cap(*buffer)], text)
	return bytes.Clone(*buffer)
}

// GetTextSize returns the size of the block's text, from its header.
func (b Block) GetTextSize() (int, error) {
	size, err := s2.DecodedLen(b)
	if err == nil && (size == 0 || size > MaxBlockBytes) {
		return 0, fmt.Errorf("a log block has %d bytes of text, expected 1 to %d", size, MaxBlockBytes)
	}
	return size, err
}

// AppendText appends the block's text to destination.
func (b Block) AppendText(destination []byte) ([]byte, error) {
	size, err := b.GetTextSize()
	if err != nil {
		return nil, err
	}
	destination = slices.Grow(destination, size)
	text, err := s2.Decode(destination[len(destination):cap(destination)], b)
	return append(destination, text...), err
}
