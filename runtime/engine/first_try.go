package engine

// GetFirstTry returns the number of the first try since the instance was last cleared, which may not have started.
func (i *Instance) GetFirstTry() int {
	if i.State == Running || i.State == Success || i.State == Skipped || i.Poke > 0 {
		return i.Try - i.FailedTries
	}
	return i.Try - i.FailedTries + 1
}
