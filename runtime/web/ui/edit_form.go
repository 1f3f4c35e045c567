package ui

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"dagc/runtime/service"
)

// editForm is the form that creates a setting or, if the query parameter `edit` names one, updates it.
type editForm struct {
	// Kind is the kind of setting, such as "pool". ListURL is the URL of its list page.
	Kind, ListURL string
	// Fields contains the initial values of the controls.
	Fields map[string]string
	// Permanent reports that the setting cannot be deleted.
	Permanent bool
	// Revision is that of the setting from which Fields was read.
	Revision string
	// HasSecret reports that the setting has a stored secret, whose control starts empty.
	HasSecret bool
	// Stale reports that the setting has changed since Revision.
	Stale bool
	// Override is the environment variable that takes precedence over the setting, or "".
	Override string
	// Source describes the declaration of a pool.
	Source string
	// Check is the result of testing a connection, or the zero value.
	Check service.ConnectionCheck
}

// EditedName returns the name of the setting being updated, or "" for a new one.
func (rc *requestContext) EditedName() string { return rc.r.URL.Query().Get("edit") }

func getSettingName(rc *requestContext) string {
	return cmp.Or(rc.EditedName(), getTrimmed(rc, "name"))
}

// handleEditForm renders form. On POST it calls save, unless no field of an existing setting has changed.
func handleEditForm(rc *requestContext, form editForm, save func(name string) error) error {
	if !rc.isPost() {
		return renderEditForm(rc, form)
	}
	name := getSettingName(rc)
	if rc.EditedName() != "" && !form.hasChanges(rc) {
		return rc.finishForm(nil, form.ListURL, "The "+form.Kind+" "+name+" is unchanged.")
	}
	if err := save(name); err != nil {
		return renderPostedForm(rc, form, err)
	}
	return rc.finishForm(nil, form.ListURL, "Saved the "+form.Kind+" "+name+".")
}

func renderEditForm(rc *requestContext, form editForm) error {
	return rc.render("edit_"+form.Kind, form)
}

// renderPostedForm renders form with the posted values, and with the message of err unless that is nil.
func renderPostedForm(rc *requestContext, form editForm, err error) error {
	if err != nil && !rc.handleClientError(err) {
		return err
	}
	// The form keeps the posted revision with the posted fields, so that saving again cannot undo a later change.
	form.Revision = rc.FormValue("revision")
	form.Stale = rc.EditedName() != "" && rc.status == http.StatusConflict
	for field := range form.Fields {
		form.Fields[field] = rc.FormValue(field)
	}
	return renderEditForm(rc, form)
}

func (f editForm) hasChanges(rc *requestContext) bool {
	for field, initial := range f.Fields {
		if f.getText(rc, field) != initial {
			return true
		}
	}
	return rc.hasField("remove_secret")
}

// getText returns the posted value of a textarea, or its exact initial value if the user did not edit it.
func (f editForm) getText(rc *requestContext, field string) string {
	if rc.FormValue(field) == normalizeControlText(f.Fields[field]) {
		return f.Fields[field]
	}
	return rc.FormValue(field)
}

// getLine is getText for an input element, which drops line breaks. It trims an edited value.
func (f editForm) getLine(rc *requestContext, field string) string {
	if rc.FormValue(field) == strings.ReplaceAll(normalizeControlText(f.Fields[field]), "\n", "") {
		return f.Fields[field]
	}
	return getTrimmed(rc, field)
}

// normalizeControlText returns what FormValue returns for an unedited textarea that was rendered with text.
func normalizeControlText(text string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\uFFFD").Replace(text)
}

// getTrimmed returns a form field without the whitespace that pasting leaves around it.
func getTrimmed(rc *requestContext, field string) string {
	return strings.TrimSpace(rc.FormValue(field))
}

func finishDelete(rc *requestContext, listURL string, err error) error {
	return rc.finishForm(err, listURL, "Deleted "+rc.FormValue("name")+".")
}

// findEditedItem returns the element of items that is being updated, or the zero value for a new one.
func findEditedItem[T any](rc *requestContext, items []T, name func(T) string) (item T, err error) {
	if i := slices.IndexFunc(items, func(item T) bool { return name(item) == rc.EditedName() }); i >= 0 {
		return items[i], nil
	} else if rc.EditedName() != "" {
		err = newNotFoundError("`%s` does not exist", rc.EditedName())
	}
	return item, err
}
