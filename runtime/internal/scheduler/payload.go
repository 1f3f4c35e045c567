package scheduler

import (
	"context"
	"encoding/json"

	"dagc/runtime/internal/mask"
	"dagc/runtime/store"
	"dagc/stdlib/value"
)

// sealedContent is the plaintext of store.Payload.Sealed.
type sealedContent struct {
	JSON    json.RawMessage `json:"value"`
	Secrets []string        `json:"secrets"`
}

// Seal returns the stored form of the JSON data. If secrets is not empty, data is encrypted, and the plaintext part is
// displayValue with secrets masked.
func Seal(ctx context.Context, vault Vault, data []byte, displayValue value.Value, secrets []string) (store.Payload, error) {
	if data == nil || len(secrets) == 0 {
		return store.Payload{Masked: data}, nil
	}
	masked, err := value.ToJSON(mask.New(secrets...).MaskValue(displayValue))
	if err != nil {
		return store.Payload{}, err
	}
	plaintext, err := json.Marshal(sealedContent{data, secrets})
	if err != nil {
		return store.Payload{}, err
	}
	encrypted, err := vault.Seal(ctx, plaintext)
	return store.Payload{Masked: masked, Sealed: encrypted}, err
}

// Unseal returns the JSON and the secrets that Seal was given.
func Unseal(ctx context.Context, vault Vault, p store.Payload) (data []byte, secrets []string, err error) {
	if p.Sealed == nil {
		return p.Masked, nil, nil
	}
	plaintext, err := vault.Open(ctx, p.Sealed)
	if err != nil {
		return nil, nil, err
	}
	var content sealedContent
	err = json.Unmarshal(plaintext, &content)
	return content.JSON, content.Secrets, err
}
