package api

import (
	"context"
	"encoding/json"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/service"
)

func (a xcomHandlers) addXComWriteRoutes() {
	const itemPath = taskPath + "/xcomEntries/{xcom_key}"
	create := newRoute("POST", taskPath+"/xcomEntries", "create_xcom_entry", auth.WriteXCom).withCreatedStatus()
	a.addJSONRoute(create, func(ctx context.Context, in *struct {
		TaskPath
		Body xcomCreateBody
	}) (xcomResponse, error) {
		return a.putXCom(ctx, &in.TaskPath, &in.Body.XComBody, service.ValueWrite{Name: in.Body.Key, IsNew: true})
	})
	a.addJSONRoute(newRoute("PATCH", itemPath, "update_xcom_entry", auth.WriteXCom), func(ctx context.Context, in *struct {
		TaskPath
		Key  string `path:"xcom_key"`
		Body XComBody
	}) (xcomResponse, error) {
		return a.putXCom(ctx, &in.TaskPath, &in.Body, service.ValueWrite{Name: in.Key, IsExisting: true})
	})
	a.addNoContentRoute(newRoute("DELETE", itemPath, "delete_xcom_entry", auth.WriteXCom), func(ctx context.Context, in *struct {
		TaskQuery
		Key string `path:"xcom_key"`
	}) error {
		run, key, err := a.findInstanceKey(ctx, &in.TaskQuery)
		if err != nil {
			return err
		}
		return a.svc.Instances().WriteXCom(ctx, run, service.ValueWrite{Key: key, Name: in.Key, IsExisting: true})
	})
}

// XComBody is the new value of an XCom.
type XComBody struct {
	Region
	Value json.RawMessage `json:"value"`
	Index *int            `json:"map_index,omitempty" minimum:"-1" default:"-1"`
}

type xcomCreateBody struct {
	XComBody
	Key string `json:"key" minLength:"1"`
}

func (a xcomHandlers) putXCom(ctx context.Context, p *TaskPath, body *XComBody, write service.ValueWrite) (xcomResponse, error) {
	run, err := a.svc.FindRun(ctx, p.DagID, p.RunID)
	if err != nil {
		return xcomResponse{}, err
	}
	write.Key = engine.Key{Task: p.TaskID, Index: *body.Index}
	write.Value = body.Value
	if err := a.svc.Instances().WriteXCom(ctx, run, write); err != nil {
		return xcomResponse{}, err
	}
	return a.findXCom(ctx, run, write.Key, write.Name)
}
