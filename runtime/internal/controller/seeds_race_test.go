//go:build race

package controller_test

// The simulation is one goroutine, and SQLite is very slow under the race detector.
const defaultSeedCount = 5
