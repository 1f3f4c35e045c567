package http

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"dagc/spec/ir"
)

// decodeBody returns the body of response, decompressed and converted to UTF-8.
func decodeBody(response *http.Response) (io.Reader, error) {
	body, err := decompressBody(response)
	if err != nil {
		return nil, err
	}
	return decodeCharset(body, response.Header.Get("Content-Type"))
}

// decompressBody returns the body of response with its Content-Encoding removed. net/http does that itself only if
// the request has no Accept-Encoding header.
func decompressBody(response *http.Response) (io.Reader, error) {
	var body io.Reader = response.Body
	codings := strings.Split(strings.ToLower(strings.Join(response.Header.Values("Content-Encoding"), ",")), ",")
	for _, coding := range slices.Backward(codings) {
		buffered := bufio.NewReader(body)
		if _, err := buffered.Peek(1); errors.Is(err, io.EOF) {
			return http.NoBody, nil // A response to HEAD has the header but no body.
		} else if err != nil {
			return nil, fmt.Errorf("cannot read the response body: %w", err)
		}
		var err error
		if body, err = newDecompressor(strings.TrimSpace(coding), buffered); err != nil {
			return nil, fmt.Errorf("cannot decode the Content-Encoding %q: %w", coding, err)
		}
	}
	return body, nil
}

// newDecompressor returns a reader that decodes body. Like browsers, it ignores a coding that is not a compression.
func newDecompressor(coding string, body *bufio.Reader) (io.Reader, error) {
	switch coding {
	case "gzip", "x-gzip":
		return gzip.NewReader(body)
	case "deflate":
		// RFC 9110 specifies a zlib header, whose low four bits are 8, but some servers omit it.
		if header, _ := body.Peek(1); header[0]&0x0f != 8 {
			return flate.NewReader(body), nil
		}
		return zlib.NewReader(body)
	case "br", "zstd", "compress":
		return nil, errors.New("only gzip and deflate are supported; remove it from the Accept-Encoding header")
	}
	return body, nil
}

// decodeCharset converts body to UTF-8 from the encoding that its byte order mark or contentType declares. Without
// a declaration, body is unchanged, so that invalid UTF-8 is reported instead of replaced.
func decodeCharset(body io.Reader, contentType string) (io.Reader, error) {
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	charset := strings.ToLower(parameters["charset"])
	declared, err := htmlindex.Get(charset)
	// htmlindex maps ASCII to Windows-1252, which would corrupt UTF-8 that is labeled as ASCII.
	if err != nil || declared == unicode.UTF8 || strings.Contains(charset, "ascii") {
		declared = encoding.Nop
	}
	if declared != encoding.Nop && (mediaType == "application/json" || strings.HasSuffix(mediaType, "+json")) {
		prefix, err := io.ReadAll(io.LimitReader(body, ir.MaxOutputBytes+1))
		if err != nil {
			return nil, fmt.Errorf("cannot read the response body: %w", err)
		}
		// RFC 8259 defines no charset parameter for JSON. NUL bytes indicate UTF-16, since JSON cannot contain NUL.
		if utf8.Valid(prefix) && !slices.Contains(prefix, 0) {
			declared = encoding.Nop
		}
		body = io.MultiReader(bytes.NewReader(prefix), body)
	}
	return transform.NewReader(body, unicode.BOMOverride(declared.NewDecoder())), nil
}
