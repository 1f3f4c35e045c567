package auth_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"testing"
	"time"

	"dagc/runtime/auth"
)

// FuzzVerifyWebhookSignature checks that a signature is accepted for the signed delivery only, among any others.
func FuzzVerifyWebhookSignature(f *testing.F) {
	const secret, signedID, signedTimestamp, signedBody = "secret", "msg_1", "1800000000", `{"total": 1.5}`
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(signedID + "." + signedTimestamp + "." + signedBody))
	signature := "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	f.Add(signedID, signedTimestamp, signedBody, "v1,AAAA")
	f.Add(signedID, "+"+signedTimestamp, signedBody, "")
	f.Add(signedID+"."+signedTimestamp, `{"total": 1`, "5}", "")
	f.Fuzz(func(t *testing.T, id, timestamp, body, otherSignatures string) {
		header := http.Header{
			"Webhook-Id": {id}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {otherSignatures + " " + signature},
		}
		key, err := auth.VerifyWebhookSignature(header, []byte(body), secret, time.Unix(1800000000, 0))
		if expected := id == signedID && timestamp == signedTimestamp && body == signedBody; expected != (err == nil && key == id) {
			t.Fatalf("actual key %q and error %v, expected acceptance: %t", key, err, expected)
		}
	})
}
