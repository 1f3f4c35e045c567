package web

import "time"

const (
	// DeploymentsPath is the one API path whose request body, a bundle, may exceed MaxBodyBytes.
	DeploymentsPath = "/api/v2/deployments"
	// UploadTimeout replaces IOTimeout for that body, once its sender is authorized.
	UploadTimeout = 5 * time.Minute
)
