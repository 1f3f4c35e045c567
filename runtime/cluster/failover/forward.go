package failover

import (
	"crypto/subtle"
	"encoding/json"
	"net/http"

	"dagc/runtime/internal/dispatch"
	"dagc/runtime/request"
)

// RequestPath is where a leader takes the requests of commands and of other servers.
const RequestPath = dispatch.LeaderPath

const maxRequestBytes = 256 << 20

// RequestHandler returns the handler of RequestPath. scheduler returns this process's, or nil.
func (n *Node) RequestHandler(keys dispatch.KeyDeriver, scheduler func() request.Dispatcher) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		expected, err := dispatch.DeriveAuthorization(r.Context(), keys, n.epoch.Load())
		var e request.Envelope
		switch dispatcher := scheduler(); {
		case err != nil || dispatcher == nil || !n.IsLeader():
			http.Error(w, errNoLeader.Error(), http.StatusServiceUnavailable)
		case subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(expected)) != 1:
			http.Error(w, "invalid Authorization header: only dagc commands and servers may call this endpoint", http.StatusUnauthorized)
		case json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&e) != nil:
			http.Error(w, "the body is not a valid JSON request", http.StatusBadRequest)
		default:
			_ = json.NewEncoder(w).Encode(request.Receive(r.Context(), dispatcher, e)) // A write error means that the client has disconnected.
		}
	}
}
