package api

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/service"
	"dagc/runtime/vault"
)

func (a connectionHandlers) addConnectionCheckRoutes() {
	a.addJSONRoute(newRoute("POST", "/connections/test", "test_connection", auth.TestConnection), a.checkConnection)
	enqueue := newRoute("POST", "/connections/enqueue-test", "enqueue_connection_test", auth.TestConnection)
	enqueue.status = http.StatusAccepted
	a.addJSONRoute(enqueue, a.enqueueCheck)
	a.addJSONRoute(newRoute("GET", "/connections/enqueue-test", "get_connection_test", auth.TestConnection), a.getCheck)
}

type connectionCheckBody struct {
	ID   string `json:"connection_id" minLength:"1" maxLength:"200"`
	Type string `json:"conn_type,omitempty" doc:"Without it and the other fields, the stored connection is tested."`
	ConnectionSettings
}

type connectionCheckResponse struct {
	IsSuccess bool   `json:"status"`
	Message   string `json:"message"`
}

func (a connectionHandlers) checkConnection(ctx context.Context, in *struct{ Body connectionCheckBody }) (connectionCheckResponse, error) {
	var (
		result service.ConnectionCheck
		err    error
	)
	switch b := &in.Body; {
	case b.Type != "":
		result, err = a.checkGiven(ctx, &connectionBody{b.ID, b.Type, b.ConnectionSettings})
	case b.hasValue():
		err = newValidationError("body.conn_type", "it is required, unless connection_id is the only field")
	default:
		result, err = a.svc.Connections().CheckStored(ctx, b.ID)
	}
	return connectionCheckResponse{result.IsSuccess, result.Message}, err
}

func (s *ConnectionSettings) hasValue() bool {
	return s.Host.value+s.Login.value+s.Schema.value+s.Password.value+s.Extra.value != "" || s.Port.value != 0
}

func (a connectionHandlers) checkGiven(ctx context.Context, b *connectionBody) (service.ConnectionCheck, error) {
	connection, err := a.buildConnection(ctx, b)
	if err != nil {
		return service.ConnectionCheck{}, err
	}
	return a.svc.Connections().Check(ctx, b.ID, connection)
}

type enqueuedCheckBody struct {
	ID   string `json:"connection_id" pattern:"^[\\pL\\pN_.-]+$" maxLength:"200"`
	Type string `json:"conn_type"`
	ConnectionSettings
	CommitsOnSuccess bool     `json:"commit_on_success,omitempty" doc:"Store the connection if it works."`
	Executor         onlyNull `json:"executor,omitzero"`
	Queue            onlyNull `json:"queue,omitzero"`
}

type enqueuedCheckResponse struct {
	Token        string    `json:"token"`
	ConnectionID string    `json:"connection_id"`
	State        string    `json:"state" enum:"success,failed"`
	Message      string    `json:"result_message"`
	Created      time.Time `json:"created_at"`
}

// enqueueCheck tests the connection before it responds. The token is the encrypted result, so that any server of a
// cluster can answer getCheck.
func (a connectionHandlers) enqueueCheck(ctx context.Context, in *struct{ Body enqueuedCheckBody }) (enqueuedCheckResponse, error) {
	body := &connectionBody{in.Body.ID, in.Body.Type, in.Body.ConnectionSettings}
	response := enqueuedCheckResponse{ConnectionID: body.ID, State: "failed", Created: time.Now().UTC()}
	result, err := a.checkGiven(ctx, body)
	if err == nil && result.IsSuccess && in.Body.CommitsOnSuccess {
		_, err = a.putConnection(ctx, body, vault.Overwrite)
	}
	if err != nil {
		return response, err
	}
	response.Message = result.Message
	if result.IsSuccess {
		response.State = "success"
	}
	plaintext, _ := json.Marshal(response) // It has only text and a current time.
	sealed, err := a.svc.Vault().Seal(ctx, plaintext)
	response.Token = base64.RawURLEncoding.EncodeToString(sealed)
	return response, err
}

func (a connectionHandlers) getCheck(ctx context.Context, in *struct {
	Token string `header:"Airflow-Connection-Test-Token" required:"true"`
}) (response enqueuedCheckResponse, _ error) {
	data, err := base64.RawURLEncoding.DecodeString(in.Token)
	if err == nil {
		data, err = a.svc.Vault().Open(ctx, data)
	}
	if err != nil || json.Unmarshal(data, &response) != nil || response.ConnectionID == "" {
		return response, newProblem(http.StatusNotFound, "there is no connection test with this token")
	}
	response.Token = in.Token
	return response, auth.AuthorizeName(ctx, auth.TestConnection, auth.ConnectionResource, response.ConnectionID)
}
