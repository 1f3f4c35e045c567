package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"time"

	"dagc/runtime/errcode"
)

// maxSignatureAge bounds the difference between the timestamp of a signed delivery and the server's clock.
const maxSignatureAge = 5 * time.Minute

// ErrBadWebhookCredential does not reveal whether the webhook exists, or which credential it takes.
var ErrBadWebhookCredential = errcode.New(errcode.ErrUnauthenticated, "there is no such webhook, or the token or signature is not its own")

// NewWebhookToken returns a bearer token for one webhook, and the digest to store.
func NewWebhookToken() (token, digest string) {
	token = "dagc_webhook_" + rand.Text()
	return token, hashSecret(token)
}

// NewWebhookActor returns the actor of an authenticated delivery to the webhook name, from remoteAddr.
func NewWebhookActor(name, remoteAddr string) Actor {
	return Actor{Name: "webhook:" + name, Role: Operator, Via: API, Address: parseHost(remoteAddr)}
}

// VerifyWebhookToken checks that header carries the bearer token with digest, and returns the delivery's idempotency
// key, which may be empty.
func VerifyWebhookToken(header http.Header, digest string) (idempotencyKey string, _ error) {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || !hmac.Equal([]byte(hashSecret(strings.TrimSpace(token))), []byte(digest)) {
		return "", ErrBadWebhookCredential
	}
	return header.Get("Idempotency-Key"), nil
}

// VerifyWebhookSignature checks that header has an HMAC-SHA256 of body with secret, in the format of Standard Webhooks
// or of GitHub. The idempotency key that it returns is covered by the signature, so a replay cannot change it.
func VerifyWebhookSignature(header http.Header, body []byte, secret string, now time.Time) (idempotencyKey string, _ error) {
	if header.Get("Webhook-Signature") != "" {
		return verifyStandardSignature(header, body, secret, now)
	}
	expected := "sha256=" + hex.EncodeToString(computeHMAC([]byte(secret), "", body))
	if !hmac.Equal([]byte(strings.ToLower(header.Get("X-Hub-Signature-256"))), []byte(expected)) {
		return "", ErrBadWebhookCredential
	}
	return hashSecret(string(body)), nil
}

func verifyStandardSignature(header http.Header, body []byte, secret string, now time.Time) (messageID string, err error) {
	key := []byte(secret)
	if encoded, isEncoded := strings.CutPrefix(secret, "whsec_"); isEncoded {
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil || len(key) == 0 {
			return "", ErrBadWebhookCredential
		}
	}
	messageID = header.Get("Webhook-Id")
	timestamp := header.Get("Webhook-Timestamp")
	expected := "v1," + base64.StdEncoding.EncodeToString(computeHMAC(key, messageID+"."+timestamp+".", body))
	isValid := false
	for signature := range strings.FieldsSeq(header.Get("Webhook-Signature")) {
		isValid = isValid || hmac.Equal([]byte(signature), []byte(expected))
	}
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if !isValid || err != nil || messageID == "" {
		return "", ErrBadWebhookCredential
	}
	if now.Sub(time.Unix(seconds, 0)).Abs() > maxSignatureAge {
		return "", errcode.New(errcode.ErrUnauthenticated, "webhook-timestamp differs from the server's clock by more than %.0f minutes", maxSignatureAge.Minutes())
	}
	return messageID, nil
}

func computeHMAC(key []byte, prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}
