package auth_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
)

// The signatures are the test vectors that GitHub and Standard Webhooks publish.
func TestVerifyWebhookSignature_AcceptsOnlyTheSignedMessage(t *testing.T) {
	t.Parallel()
	const gitHubSecret, standardSecret = "It's a Secret to Everybody", "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	const standardBody, messageID = `{"test": 2432232314}`, "msg_p5jXN8AQM9LWM0D4loKWxJek"
	signedAt := time.Unix(1614265330, 0)
	gitHubHeader := http.Header{"X-Hub-Signature-256": {"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}}
	newStandardHeader := func(id string) http.Header {
		return http.Header{
			"Webhook-Id": {id}, "Webhook-Timestamp": {"1614265330"},
			"Webhook-Signature": {"v1,AAAA v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="},
		}
	}
	for name, test := range map[string]struct {
		header       http.Header
		body, secret string
		age          time.Duration
		isValid      bool
	}{
		"GitHub":               {gitHubHeader, "Hello, World!", gitHubSecret, 0, true},
		"GitHub, other body":   {gitHubHeader, "Hello, World?", gitHubSecret, 0, false},
		"GitHub, other secret": {gitHubHeader, "Hello, World!", "other", 0, false},
		"unsigned":             {http.Header{}, "Hello, World!", gitHubSecret, 0, false},
		"standard":             {newStandardHeader(messageID), standardBody, standardSecret, time.Minute, true},
		"standard, other id":   {newStandardHeader("msg_2"), standardBody, standardSecret, 0, false},
		"standard, other body": {newStandardHeader(messageID), "{}", standardSecret, 0, false},
		"standard, expired":    {newStandardHeader(messageID), standardBody, standardSecret, time.Hour, false},
		"standard, future":     {newStandardHeader(messageID), standardBody, standardSecret, -time.Hour, false},
	} {
		key, err := auth.VerifyWebhookSignature(test.header, []byte(test.body), test.secret, signedAt.Add(test.age))
		if test.isValid && (err != nil || key == "") || !test.isValid && !errors.Is(err, errcode.ErrUnauthenticated) {
			t.Errorf("%s: the key is %q and the error %v", name, key, err)
		}
	}
}
