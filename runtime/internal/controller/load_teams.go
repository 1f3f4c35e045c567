package controller

import (
	"cmp"
	"fmt"

	"dagc/runtime/auth"
	"dagc/runtime/request"
)

// reportForeignPools returns an error report if a file in a team's directory declares a pool that is not that team's,
// and so would set its limits. Otherwise it returns "".
func reportForeignPools(policy *auth.Policy, file *request.File) string {
	for _, pool := range listDeclaredPools(file) {
		team := policy.FindFileOwner(cmp.Or(pool.Meta.Span.File, file.Path))
		if team != "" && policy.FindNameOwner(auth.PoolResource, pool.Name) != team {
			return fmt.Sprintf("error: the pool `%s` does not belong to the team `%s`\n  --> %s\n"+
				"help: use a name that matches the team's `pools`, or import a shared pool from outside the team's directory\n",
				pool.Name, team, pool.Meta.Span)
		}
	}
	return ""
}
