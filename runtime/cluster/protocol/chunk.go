package protocol

import (
	"encoding/json"
	"net/url"
	"strconv"

	"dagc/runtime/logs"
)

const (
	// MaxChunkBytes bounds the text of a Chunk.
	MaxChunkBytes = logs.MaxBlockBytes
	// MaxReportLogBytes is the size up to which the end of a log is sent in the Report, where it is in base64.
	MaxReportLogBytes = 64 << 10

	offsetParameter = "offset"
)

// Chunk is a part of an attempt's log.
type Chunk struct {
	// Offset is the position of Text in the attempt's log.
	Offset int64  `json:"offset"`
	Text   []byte `json:"text,omitempty"`
}

// GetTextFrom returns the part of the chunk's text that lies at or after offset in the log.
func (c Chunk) GetTextFrom(offset int64) []byte {
	return c.Text[min(max(offset-c.Offset, 0), int64(len(c.Text))):]
}

// Compress returns the form of c that is sent to LogPath. It does not alias c.Text, which must not be empty.
func (c Chunk) Compress() CompressedChunk {
	return CompressedChunk{Offset: c.Offset, Block: logs.NewBlock(c.Text)}
}

// CompressedChunk is a request to LogPath. Block is its body, and Offset is in its URL query.
type CompressedChunk struct {
	Offset int64
	Block  logs.Block
}

// FormatQuery returns the URL query of the request.
func (c CompressedChunk) FormatQuery() string {
	return offsetParameter + "=" + strconv.FormatInt(c.Offset, 10)
}

// Decode sets c from a request to LogPath, whose body it may alias. If target has no offset, body is the JSON of a
// Chunk, as the supervisor of an earlier release sends it.
func (c *CompressedChunk) Decode(target *url.URL, body []byte) (err error) {
	if query := target.Query(); query.Has(offsetParameter) {
		c.Block = body
		c.Offset, err = strconv.ParseInt(query.Get(offsetParameter), 10, 64)
	} else {
		var chunk Chunk
		err = json.Unmarshal(body, &chunk)
		*c = chunk.Compress()
	}
	if err == nil {
		_, err = c.Block.GetTextSize()
	}
	return err
}

// Decompress returns the chunk's text with its offset.
func (c CompressedChunk) Decompress() (Chunk, error) {
	text, err := c.Block.AppendText(nil)
	return Chunk{Offset: c.Offset, Text: text}, err
}
