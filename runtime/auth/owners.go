package auth

// FindNameOwner returns the team that owns the connection, variable, secret or pool called name, or "".
func (a *Auth) FindNameOwner(kind ResourceKind, name string) string {
	return a.policy.FindNameOwner(kind, name)
}
