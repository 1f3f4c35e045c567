package ui

import (
	"cmp"
	"encoding/json"
	"strconv"

	"dagc/runtime/errcode"
	"dagc/stdlib/conn"
)

func serveConnectionsPage(rc *requestContext) error {
	redact := func(c conn.Connection, _ string) conn.Connection { return c.Redacted() }
	return renderVaultEntries(rc, "connections", rc.svc.Vault().Connections(), redact)
}

func editConnection(rc *requestContext) error {
	collection := rc.svc.Vault().Connections()
	stored, revision, err := loadEditedEntry(rc, collection)
	if err != nil {
		return err
	}
	form := editForm{
		Kind: "connection", ListURL: "/connections", Fields: formatConnectionFields(stored.Redacted()), Revision: revision,
		HasSecret: stored.Password != "", Override: findOverride(rc, collection),
	}
	form.Fields["password"] = ""
	form.Fields["description"] = stored.Description
	if !rc.isPost() {
		return renderEditForm(rc, form)
	}
	posted, err := parseConnectionForm(rc, form)
	if err != nil {
		return renderPostedForm(rc, form, err)
	}
	if rc.hasField("test") {
		check, err := rc.svc.Connections().Check(rc.ctx, getSettingName(rc), posted.Unredacted(stored))
		form.Check = check
		return renderPostedForm(rc, form, err)
	}
	return handleEditForm(rc, form, func(name string) error {
		return saveVaultEntry(rc, collection, name, func(c *conn.Connection) { *c = posted.Unredacted(*c) })
	})
}

// formatConnectionFields returns the values of the controls for the parts of c that a URI contains.
func formatConnectionFields(c conn.Connection) map[string]string {
	fields := map[string]string{
		"type": c.Type, "host": c.Host, "port": "", "schema": c.Schema, "login": c.Login, "password": c.Password, "extra": "",
	}
	if c.Port != 0 {
		fields["port"] = strconv.Itoa(c.Port)
	}
	if len(c.Extra) > 0 {
		extra, _ := json.MarshalIndent(c.Extra, "", "  ") // It was read from JSON.
		fields["extra"] = string(extra)
	}
	return fields
}

// expandPastedURI replaces the posted field `uri`, if it is not empty, with the fields that it contains.
func expandPastedURI(rc *requestContext) error {
	uri := getTrimmed(rc, "uri")
	if uri == "" {
		return nil
	}
	pasted, err := conn.Parse(uri)
	if err != nil {
		return errcode.Invalid("uri", "the URI is not valid: %v", err)
	}
	for field, text := range formatConnectionFields(pasted) {
		rc.r.Form.Set(field, text)
	}
	rc.r.Form.Set("description", cmp.Or(pasted.Description, rc.FormValue("description")))
	rc.r.Form.Del("uri")
	return nil
}

// parseConnectionForm returns the posted connection, with conn.Placeholder for each stored secret that it keeps.
func parseConnectionForm(rc *requestContext, form editForm) (c conn.Connection, err error) {
	if err := expandPastedURI(rc); err != nil {
		return c, err
	}
	extra, err := conn.ParseExtra(rc.FormValue("extra"))
	if err != nil {
		return c, errcode.Invalid("extra", "%v", err)
	}
	port, err := strconv.ParseUint(cmp.Or(rc.FormValue("port"), "0"), 10, 16)
	if err != nil {
		return c, errcode.Invalid("port", "the port must be a number up to 65535")
	}
	c = conn.Connection{
		Type: conn.NormalizeType(form.getLine(rc, "type")), Host: form.getLine(rc, "host"), Port: int(port),
		Schema: form.getLine(rc, "schema"), Login: form.getLine(rc, "login"), Password: getSecret(rc, form, "password"),
		Extra: extra, Description: form.getText(rc, "description"),
	}
	if c.Type == "" && (rc.EditedName() == "" || form.Fields["type"] != "") {
		return c, errcode.Invalid("type", "enter a type, or paste a URI")
	}
	return c, nil
}

func deleteConnection(rc *requestContext) error {
	return deleteVaultEntry(rc, "/connections", rc.svc.Vault().Connections())
}
