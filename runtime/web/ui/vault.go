package ui

import (
	"maps"
	"slices"

	"dagc/runtime/vault"
	"dagc/stdlib/conn"
)

// namedEntry is a vault entry with its secrets redacted.
type namedEntry[T any] struct {
	Name  string
	Entry T
	// Override is the environment variable that takes precedence over the entry, or "".
	Override string
}

func renderVaultEntries[T any](rc *requestContext, page string, collection vault.Collection[T], redact func(T, string) T) error {
	entriesByName, err := collection.ListEntries(rc.ctx)
	var entries []namedEntry[T]
	for _, name := range filterBySearch(rc, slices.Sorted(maps.Keys(entriesByName))) {
		entries = append(entries, namedEntry[T]{name, redact(entriesByName[name], name), collection.FindOverride(name)})
	}
	return renderSlice(rc, page, entries, err)
}

// loadEditedEntry returns the entry being updated and its revision, or zero values for a new entry.
func loadEditedEntry[T any](rc *requestContext, collection vault.Collection[T]) (entry T, revision string, err error) {
	if rc.EditedName() == "" {
		return entry, "", nil
	}
	// The revision is read first, so that a write between the two reads causes a conflict and not a lost update.
	if revision, err = collection.Revision(rc.ctx, rc.EditedName()); err != nil {
		return entry, "", err
	}
	entry, err = collection.GetStored(rc.ctx, rc.EditedName())
	return entry, revision, err
}

// findOverride returns the environment variable that overrides the entry being updated, or "".
func findOverride[T any](rc *requestContext, collection vault.Collection[T]) string {
	if rc.EditedName() == "" {
		return ""
	}
	return collection.FindOverride(rc.EditedName())
}

// getSecret returns the posted value of a secret field, or conn.Hidden to keep the stored secret. The control
// of a stored secret starts empty, since text pasted into it would be appended to a mask.
func getSecret(rc *requestContext, form editForm, field string) string {
	if form.HasSecret && rc.FormValue(field) == "" && !rc.hasField("remove_secret") {
		return conn.Placeholder
	}
	return form.getText(rc, field)
}

// saveVaultEntry creates the entry name, or updates it if it still has the posted revision.
func saveVaultEntry[T any](rc *requestContext, collection vault.Collection[T], name string, edit func(*T)) (err error) {
	if rc.EditedName() != "" {
		_, err = collection.IfRevision(rc.FormValue("revision")).Update(rc.ctx, name, edit)
		return err
	}
	var entry T
	edit(&entry)
	_, err = collection.Put(rc.ctx, map[string]T{name: entry}, vault.Fail)
	return err
}

func deleteVaultEntry[T any](rc *requestContext, listURL string, collection vault.Collection[T]) error {
	return finishDelete(rc, listURL, collection.IfRevision(rc.FormValue("revision")).Delete(rc.ctx, rc.FormValue("name")))
}

func serveVariablesPage(rc *requestContext) error {
	return renderVaultEntries(rc, "variables", rc.svc.Vault().Variables(), vault.Variable.Redacted)
}

func editVariable(rc *requestContext) error {
	collection := rc.svc.Vault().Variables()
	stored, revision, err := loadEditedEntry(rc, collection)
	if err != nil {
		return err
	}
	redacted := stored.Redacted(rc.EditedName()).Value
	form := editForm{Kind: "variable", ListURL: "/variables", Revision: revision, HasSecret: redacted == conn.Placeholder}
	form.Override = findOverride(rc, collection)
	if form.HasSecret {
		redacted = ""
	}
	form.Fields = map[string]string{"value": redacted, "description": stored.Description}
	return handleEditForm(rc, form, func(name string) error {
		return saveVaultEntry(rc, collection, name, func(variable *vault.Variable) {
			variable.Description = form.getText(rc, "description")
			variable.SetFromRedacted(rc.EditedName(), getSecret(rc, form, "value"))
		})
	})
}

func deleteVariable(rc *requestContext) error {
	return deleteVaultEntry(rc, "/variables", rc.svc.Vault().Variables())
}
