package logs

// GetSize returns the present size of a log in bytes.
func GetSize(store Store, key Key) (int64, error) {
	log, err := store.Open(key)
	if err != nil {
		return 0, err
	}
	return log.Size(), log.Close()
}
