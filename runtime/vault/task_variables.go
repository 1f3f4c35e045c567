package vault

import (
	"context"
	"errors"

	"dagc/runtime/errcode"
)

// ListVariableNames returns the sorted names of the stored variables.
func (v *Vault) ListVariableNames(ctx context.Context) ([]string, error) {
	return v.Variables().ListNames(ctx)
}

// ChangeVariable stores variable under name. If variable is nil, it deletes name, which need not exist.
func (v *Vault) ChangeVariable(ctx context.Context, name string, variable *Variable) error {
	if variable != nil {
		_, err := v.Variables().Put(ctx, map[string]Variable{name: *variable}, Overwrite)
		return err
	}
	if err := v.Variables().Delete(ctx, name); !errors.Is(err, errcode.ErrNotFound) {
		return err
	}
	return nil
}
