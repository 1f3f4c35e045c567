package logs

import "errors"

// AppendText appends text to the log key.
func AppendText(sink Sink, key Key, text []byte) error {
	w, err := sink.Append(key)
	if err != nil {
		return err
	}
	_, err = w.Write(text)
	return errors.Join(err, w.Close())
}
