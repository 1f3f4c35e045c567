// Package uipath builds the paths of the UI's pages, for the UI itself and for the links in alerts.
package uipath

import "net/url"

// Dag returns the path of a dag's page.
func Dag(dagID string) string { return "/dags/" + url.PathEscape(dagID) }

// Run returns the path of a run's page.
func Run(dagID, runID string) string { return Dag(dagID) + "/runs/" + url.PathEscape(runID) }

// Task returns the address of a task's page, given that of its run's page.
func Task(runAddress, taskID string) string { return runAddress + "/tasks/" + url.PathEscape(taskID) }
