package ui

import (
	"dagc/runtime/auth"
)

func serveUsersPage(rc *requestContext) error {
	users, err := rc.svc.Auth().ListUsers(rc.ctx)
	return renderSlice(rc, "users", users, err)
}

func editUser(rc *requestContext) error {
	users, err := rc.svc.Auth().ListUsers(rc.ctx)
	if err != nil {
		return err
	}
	user, err := findEditedItem(rc, users, func(u auth.User) string { return u.Name })
	if err != nil {
		return err
	}
	fields := map[string]string{"role": string(user.Role), "password": "", "confirmation": ""}
	form := editForm{Kind: "user", ListURL: "/users", Fields: fields, Revision: user.Revision}
	return handleEditForm(rc, form, func(name string) (err error) {
		if err := checkPasswordConfirmation(rc); err != nil {
			return err
		}
		if role := auth.Role(rc.FormValue("role")); rc.EditedName() == "" {
			_, err = rc.svc.Auth().CreateUser(rc.ctx, name, role, rc.FormValue("password"))
		} else {
			change := auth.UserChange{Role: role, Password: rc.FormValue("password"), Revision: rc.FormValue("revision")}
			_, err = rc.svc.Auth().UpdateUser(rc.ctx, name, change)
		}
		return err
	})
}

func deleteUser(rc *requestContext) error {
	return finishDelete(rc, "/users", rc.svc.Auth().DeleteUserAtRevision(rc.ctx, rc.FormValue("name"), rc.FormValue("revision")))
}

// Roles returns the assignable roles.
func (*requestContext) Roles() []auth.Role { return auth.AssignableRoles() }
