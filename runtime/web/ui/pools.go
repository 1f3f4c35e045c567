package ui

import (
	"strconv"

	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

func editPool(rc *requestContext) error {
	pools, err := rc.svc.Pools().ListPools(rc.ctx)
	if err != nil {
		return err
	}
	pool, err := findEditedItem(rc, pools, func(p service.Pool) string { return p.Name })
	if err != nil {
		return err
	}
	fields := map[string]string{"slots": strconv.Itoa(pool.Slots), "description": pool.Description}
	if rc.EditedName() == "" {
		fields["slots"] = "1"
	}
	isPermanent := pool.Name == store.DefaultPool || pool.Declaration != nil
	form := editForm{Kind: "pool", ListURL: "/pools", Fields: fields, Permanent: isPermanent, Revision: pool.Revision()}
	form.Source = pool.DescribeSource()
	return handleEditForm(rc, form, func(name string) error {
		slots, err := strconv.Atoi(rc.FormValue("slots"))
		if err != nil {
			return errcode.Invalid("slots", "the slots must be a whole number")
		}
		_, err = rc.sendRequest(request.SetPool{
			Name: name, Slots: &slots, Description: new(form.getText(rc, "description")),
			New: rc.EditedName() == "", Existing: rc.EditedName() != "", Revision: rc.FormValue("revision"),
		})
		return err
	})
}

func deletePool(rc *requestContext) error {
	_, err := rc.sendRequest(request.DeletePool{Name: rc.FormValue("name"), Revision: rc.FormValue("revision")})
	return finishDelete(rc, "/pools", err)
}
