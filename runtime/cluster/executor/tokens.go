package executor

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/store"
)

// role is the relation of a try token's bearer to its attempt.
type role string

const (
	// A runner executes the attempt, and a launcher supervises the runner.
	runner   role = "run"
	launcher role = "launch"
	// A handoff can only be exchanged, once, for a runner's token.
	handoff role = "handoff"
)

var (
	errInvalidTryToken  = statusError{http.StatusUnauthorized, "the try token is not valid, or has expired"}
	errInvalidJoinToken = statusError{http.StatusUnauthorized, "the join token is not valid, or has been revoked; `dagc workers tokens create` makes one"}
)

// signer signs try tokens that any server of the store can verify.
type signer []byte

func (s signer) digest(text string) string {
	mac := hmac.New(sha256.New, s)
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

func (s signer) signToken(tokenRole role, attempt string, ttl time.Duration) string {
	text := fmt.Sprintf("%s.%s.%d", tokenRole, attempt, time.Now().Add(ttl).Unix())
	return text + "." + s.digest("token "+text)
}

func (s signer) verify(token string) (tokenRole role, attempt string, err error) {
	parts := strings.SplitN(token, ".", 4)
	if len(parts) != 4 || !hmac.Equal([]byte(parts[3]), []byte(s.digest("token "+strings.Join(parts[:3], ".")))) {
		return "", "", errInvalidTryToken
	}
	if expiry, _ := strconv.ParseInt(parts[2], 10, 64); time.Now().Unix() > expiry {
		return "", "", errInvalidTryToken
	}
	return role(parts[0]), parts[1], nil
}

const (
	// A revoked join token is accepted for at most joinTokenCacheTTL. An unknown token reloads the cache, at
	// most once per minReloadInterval across all callers.
	joinTokenCacheTTL = time.Second
	minReloadInterval = 20 * time.Millisecond
)

// joinTokenCache maps the hash of each join token to its queue.
type joinTokenCache struct {
	store *store.Store

	mu       sync.Mutex
	queues   map[string]string
	loadedAt time.Time
}

func (j *joinTokenCache) lookupQueue(ctx context.Context, token string) (string, error) {
	key, requestedAt := protocol.Digest(token), time.Now()
	j.mu.Lock()
	queue, isCached := j.queues[key]
	age := requestedAt.Sub(j.loadedAt)
	j.mu.Unlock()
	if isCached && age < joinTokenCacheTTL {
		return queue, nil
	}
	time.Sleep(minReloadInterval - age)
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.loadedAt.Before(requestedAt) {
		now := time.Now()
		tokens, err := j.store.ListJoinTokens(ctx)
		if err != nil {
			return "", err
		}
		j.queues = map[string]string{}
		j.loadedAt = now
		for _, t := range tokens {
			j.queues[t.Hash] = t.Queue
		}
	}
	if queue, isCached = j.queues[key]; !isCached {
		return "", errInvalidJoinToken
	}
	return queue, nil
}
