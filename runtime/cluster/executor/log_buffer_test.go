package executor

import (
	"testing"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/internal/mask"
)

func TestLogBuffer_MasksAcrossRetransmittedChunks(t *testing.T) {
	const log = "a hunter2 b hunter2 c hunt"
	buffer := newLogBuffer(mask.New("hunter2"), 0)
	for _, bounds := range [][2]int64{{0, 5}, {0, 5}, {5, 15}, {5, 22}, {22, 26}} {
		buffer.add(protocol.Chunk{Offset: bounds[0], Text: []byte(log[bounds[0]:bounds[1]])}, false)
	}
	buffer.add(protocol.Chunk{}, true)
	if actual, expected := buffer.masked.String(), "a *** b *** c hunt"; actual != expected {
		t.Errorf("actual %q, expected %q", actual, expected)
	}
}
