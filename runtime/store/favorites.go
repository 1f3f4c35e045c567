package store

// SetFavorite adds dag to the favorites of user, or removes it.
func (tx *Tx) SetFavorite(user, dag string, isFavorite bool) error {
	if !isFavorite {
		return tx.execAll([]any{user, dag}, `DELETE FROM favorites WHERE user_name = ? AND dag_id = ?`)
	}
	return tx.execAll([]any{user, dag}, `INSERT INTO favorites (user_name, dag_id) VALUES (?, ?) ON CONFLICT DO NOTHING`)
}
