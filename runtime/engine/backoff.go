package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"dagc/spec/ir"
)

// maxRetryDelay caps a backoff, and a delay that a server requests with Retry-After.
const maxRetryDelay = 24 * time.Hour

// computeBackoff returns the delay after failureCount failed tries. An exponential delay doubles each time,
// and a jitter derived from seed adds up to 100%, so that tasks that failed together do not retry together.
func computeBackoff(retry ir.Retry, failureCount int, seed string) time.Duration {
	delay := retry.Delay.Std()
	if retry.Exponential {
		if delay == 0 {
			delay = time.Second
		}
		for n := 1; n < failureCount && delay < maxRetryDelay; n++ {
			delay *= 2
		}
		delay = min(delay, maxRetryDelay)
		sum := sha256.Sum256([]byte(seed))
		delay = min(delay+time.Duration(binary.BigEndian.Uint64(sum[:])%uint64(delay)), maxRetryDelay)
	}
	if retry.MaxDelay > 0 {
		return min(delay, retry.MaxDelay.Std())
	}
	return delay
}
