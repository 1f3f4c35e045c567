// Package crossdag provides the actions that trigger or wait for runs of other dags.
//
// Each queries the scheduler and returns immediately. It occupies no slot while it waits, and runs again
// when the queried state changes.
package crossdag
