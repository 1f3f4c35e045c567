package api

import (
	"net/http"
	"slices"
	"strings"
)

// Mask is the query of a PATCH.
type Mask struct {
	Fields []string `query:"update_mask,explode" doc:"The fields of the body to apply. Without it, all that are given."`
}

// validateFields rejects a mask that names a field other than fields.
func (m Mask) validateFields(fields ...string) error {
	for _, field := range m.Fields {
		if !slices.Contains(fields, field) {
			return newProblem(http.StatusBadRequest, "update_mask: cannot change `%s`, only %s", field, strings.Join(fields, ", "))
		}
	}
	return nil
}

func (m Mask) includesField(field string) bool {
	return m.Fields == nil || slices.Contains(m.Fields, field)
}

// patchField copies source to destination if it is present and the mask includes field. A null stores the
// zero value.
func (m Mask) patchField[T any](field string, source optional[T], destination *T) {
	if source.present && m.includesField(field) {
		*destination = source.value
	}
}
