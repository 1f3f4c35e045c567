package worker

// ContainsSecrets reports whether any unmasked field of r contains a secret.
func (r *Result) ContainsSecrets() bool {
	if len(r.Secrets) > 0 || len(r.DerivedSecrets) > 0 || r.Suspension != nil && len(r.Suspension.Secrets) > 0 {
		return true
	}
	if r.Effects == nil {
		return false
	}
	for _, values := range []map[string]EffectValue{r.Effects.XComs, r.Effects.Links, r.Effects.AssetEvents} {
		for _, effect := range values {
			if len(effect.Secrets) > 0 {
				return true
			}
		}
	}
	return false
}
