package diag

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// WriteGitHub writes list as the workflow commands that GitHub Actions shows as annotations.
func WriteGitHub(w io.Writer, list List) error {
	escapes := []string{"%", "%25", "\r", "%0D", "\n", "%0A"}
	messageEscaper := strings.NewReplacer(escapes...)
	propertyEscaper := strings.NewReplacer(append(escapes, ":", "%3A", ",", "%2C")...)
	var out strings.Builder
	for _, d := range list {
		r := newJSONRange(d.Span)
		fmt.Fprintf(&out, "::%s file=%s,line=%d,endLine=%d", d.Severity, propertyEscaper.Replace(filepath.ToSlash(filepath.Clean(r.File))), r.Line, r.EndLine)
		if r.Line == r.EndLine { // An annotation of several lines cannot have columns.
			fmt.Fprintf(&out, ",col=%d,endColumn=%d", r.Column, r.EndColumn)
		}
		fmt.Fprintf(&out, ",title=%s::%s\n", propertyEscaper.Replace(d.Code), messageEscaper.Replace(d.FullMessage()))
	}
	_, err := io.WriteString(w, out.String())
	return err
}
