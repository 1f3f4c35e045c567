//go:build !race

package controller_test

const defaultSeedCount = 300
