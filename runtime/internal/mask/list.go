package mask

// ListSecrets returns texts from which New builds a masker that masks what m does.
func (m Masker) ListSecrets() (texts []string) {
	for _, s := range m.secrets {
		if s.parent == "" {
			texts = append(texts, s.text)
		}
	}
	return texts
}
