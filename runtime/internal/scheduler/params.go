package scheduler

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"dagc/runtime/errcode"
	"dagc/runtime/internal/mask"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// StoreParams sets run.Params and run.SealedParams from params, the result of eval.Params. A param that contains a
// secret is masked in the first and encrypted in the second. It uses vault only if there is such a param.
func StoreParams(ctx context.Context, vault Vault, run *store.Run, dag *ir.Dag, params map[string]value.Value) (err error) {
	maskedParams := maps.Clone(params)
	secretParams := map[string]value.Value{}
	for _, param := range dag.Params {
		if v := params[param.Name]; containsSecret(v, param.Type) {
			secretParams[param.Name] = v
			maskedParams[param.Name] = mask.Placeholder
		}
	}
	run.SealedParams = nil
	if run.Params, err = value.ToJSON(maskedParams); err != nil || len(secretParams) == 0 {
		return err
	}
	plaintext, err := value.ToJSON(secretParams)
	if err != nil {
		return err
	}
	if run.SealedParams, err = vault.Seal(ctx, plaintext); err != nil {
		return fmt.Errorf("cannot encrypt the secret params: %w", err)
	}
	return nil
}

func containsSecret(v value.Value, t *ir.Type) bool {
	return slices.ContainsFunc(value.Secrets(v, t), func(secret string) bool { return secret != "" })
}

// LoadParams returns all params of run, and those that were given explicitly and that dag, which may be another
// version, still declares. It fails if dag would expose a secret param.
func LoadParams(ctx context.Context, vault Vault, run *store.Run, dag *ir.Dag) (allParams, givenParams map[string]value.Value, err error) {
	decoded, err := value.FromJSON(run.Params)
	if err != nil {
		return nil, nil, err
	}
	secretParams, err := decryptParams(ctx, vault, run.SealedParams)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the secret params of the run %s: %w", run.RunID, err)
	}
	allParams, _ = decoded.(map[string]value.Value)
	maps.Copy(allParams, secretParams)
	givenParams = map[string]value.Value{}
	for _, param := range dag.Params {
		if !slices.Contains(run.GivenParams, param.Name) {
			continue
		}
		if secret, isSecret := secretParams[param.Name]; isSecret && !containsSecret(secret, param.Type) {
			return nil, nil, errcode.Invalid("params", "the param `%s` is a secret in the run %s, so its type cannot become %s; start a new run",
				param.Name, run.RunID, param.Type)
		}
		givenParams[param.Name] = allParams[param.Name]
	}
	return allParams, givenParams, nil
}

func decryptParams(ctx context.Context, vault Vault, sealed []byte) (params map[string]value.Value, _ error) {
	if len(sealed) == 0 {
		return params, nil
	}
	plaintext, err := vault.Open(ctx, sealed)
	if err != nil {
		return nil, err
	}
	decoded, err := value.FromJSON(plaintext)
	params, _ = decoded.(map[string]value.Value)
	return params, err
}

func listParamSecrets(dag *ir.Dag, params map[string]value.Value) (secrets []string) {
	for _, param := range dag.Params {
		secrets = append(secrets, value.Secrets(params[param.Name], param.Type)...)
	}
	return secrets
}
