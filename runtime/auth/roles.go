package auth

import (
	"cmp"
	"slices"
)

// Role is a permission level. Each role includes those before it.
type Role string

// The roles.
const (
	// NoRole allows nothing server-wide. It is the role of a user with team roles only.
	NoRole   Role = "none"
	Viewer   Role = "viewer"
	Operator Role = "operator"
	Admin    Role = "admin"
)

// Roles returns the roles in ascending order of privilege.
func Roles() []Role { return []Role{Viewer, Operator, Admin} }

// AssignableRoles returns the values of a user's server-wide role.
func AssignableRoles() []Role { return append(Roles(), NoRole) }

func (r Role) includes(other Role) bool {
	return slices.Index(Roles(), r) >= slices.Index(Roles(), other)
}

// Operation is an action that requires a role. Its value is its name in the audit log.
type Operation string

// The operations.
const (
	// Read covers dags, sources, runs, tasks, logs, outputs, assets, backfills and pools.
	Read Operation = "read"
	// ReadServer covers what describes the whole server, such as its metrics and workers.
	ReadServer     Operation = "server.read"
	Login          Operation = "login"
	ChangePassword Operation = "user.password"
	CreateToken    Operation = "token.create"
	RevokeToken    Operation = "token.revoke"

	PauseDag       Operation = "dag.pause"
	UnpauseDag     Operation = "dag.unpause"
	TriggerRun     Operation = "run.trigger"
	CancelRun      Operation = "run.cancel"
	MarkRun        Operation = "run.mark"
	NoteRun        Operation = "run.note"
	ClearTasks     Operation = "task.clear"
	MarkTasks      Operation = "task.mark"
	Approve        Operation = "task.approve"
	CreateBackfill Operation = "backfill.create"
	PauseBackfill  Operation = "backfill.pause"
	CancelBackfill Operation = "backfill.cancel"
	CreateRebuild  Operation = "rebuild.create"
	PauseRebuild   Operation = "rebuild.pause"
	CancelRebuild  Operation = "rebuild.cancel"
	PostAssetEvent Operation = "asset.event"
	SetPool        Operation = "pool.set"
	DeletePool     Operation = "pool.delete"
	// DeleteQueuedEvents discards asset events before a run consumes them.
	DeleteQueuedEvents Operation = "asset.dequeue"
	WriteXCom          Operation = "task.xcom"
	WriteTaskState     Operation = "task.state"
	// ReadSettings covers variables and connections, with their secrets hidden.
	ReadSettings   Operation = "settings.read"
	SetVariable    Operation = "variable.set"
	DeleteVariable Operation = "variable.delete"

	SetConnection    Operation = "connection.set"
	DeleteConnection Operation = "connection.delete"
	TestConnection   Operation = "connection.test"
	SetSecret        Operation = "secret.set"
	DeleteSecret     Operation = "secret.delete"
	ResetSecrets     Operation = "secret.reset"
	RotateKey        Operation = "secret.rotate_key"
	DeleteDag        Operation = "dag.delete"
	ResetSchedule    Operation = "dag.reset_schedule"
	DeleteRun        Operation = "run.delete"
	CleanHistory     Operation = "db.clean"
	// LoadDags, DeployBundle and RollBackBundle determine the code that runs on the server and its workers.
	LoadDags       Operation = "dag.load"
	DeployBundle   Operation = "bundle.deploy"
	RollBackBundle Operation = "bundle.rollback"
	// ReadUsers also covers other users' tokens.
	ReadUsers  Operation = "user.read"
	CreateUser Operation = "user.create"
	UpdateUser Operation = "user.update"
	DeleteUser Operation = "user.delete"
	ReadAudit  Operation = "audit.read"
	// A webhook is a credential that outlives its creator's role.
	ReadWebhooks  Operation = "webhook.read"
	CreateWebhook Operation = "webhook.create"
	DeleteWebhook Operation = "webhook.delete"
	// ExportDatabase covers a backup and a copy to another database.
	ExportDatabase Operation = "db.export"
	ReadJoinTokens Operation = "join_token.read"
	// A join token gets the secrets of its queue's tasks.
	CreateJoinToken Operation = "join_token.create"
	RevokeJoinToken Operation = "join_token.revoke"
)

// requiredRoles maps each operation to the least privileged role that may perform it. It is the only such table.
var requiredRoles = map[Operation]Role{
	Read:           Viewer,
	ReadServer:     Viewer,
	Login:          Viewer,
	ChangePassword: Viewer,
	CreateToken:    Viewer,
	RevokeToken:    Viewer,

	PauseDag:       Operator,
	UnpauseDag:     Operator,
	TriggerRun:     Operator,
	CancelRun:      Operator,
	MarkRun:        Operator,
	NoteRun:        Operator,
	ClearTasks:     Operator,
	MarkTasks:      Operator,
	Approve:        Operator,
	CreateBackfill: Operator,
	PauseBackfill:  Operator,
	CancelBackfill: Operator,
	CreateRebuild:  Operator,
	PauseRebuild:   Operator,
	CancelRebuild:  Operator,
	PostAssetEvent: Operator,
	SetPool:        Operator,
	DeletePool:     Operator,
	ReadSettings:   Operator,
	SetVariable:    Operator,
	DeleteVariable: Operator,

	DeleteQueuedEvents: Operator,
	WriteXCom:          Operator,
	WriteTaskState:     Operator,

	// A user who can change the host of a connection can capture its password.
	SetConnection:    Admin,
	DeleteConnection: Admin,
	TestConnection:   Admin,
	SetSecret:        Admin,
	DeleteSecret:     Admin,
	ResetSecrets:     Admin,
	RotateKey:        Admin,
	DeleteDag:        Admin,
	ResetSchedule:    Admin,
	DeleteRun:        Admin,
	CleanHistory:     Admin,
	LoadDags:         Admin,
	DeployBundle:     Admin,
	RollBackBundle:   Admin,
	ReadUsers:        Admin,
	CreateUser:       Admin,
	UpdateUser:       Admin,
	DeleteUser:       Admin,
	ReadAudit:        Admin,
	ReadWebhooks:     Admin,
	CreateWebhook:    Admin,
	DeleteWebhook:    Admin,
	ExportDatabase:   Admin,
	ReadJoinTokens:   Admin,
	CreateJoinToken:  Admin,
	RevokeJoinToken:  Admin,
}

// RequiredRole returns the least privileged role that may perform op. An unknown operation requires Admin.
func (op Operation) RequiredRole() Role { return cmp.Or(requiredRoles[op], Admin) }
