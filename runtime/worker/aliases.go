package worker

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/partition"
	"dagc/stdlib/value"
)

// resolveAliases adds to the effects of a success an event for each asset that the output names. The event of each
// alias among the outlets lists their URIs.
func (a *attempt) resolveAliases() error {
	if !slices.ContainsFunc(a.workload.Task.Outlets, ir.IsAlias) || a.action != nil && a.action.ResolvesAliases {
		return nil
	}
	if a.result.Effects == nil {
		a.result.Effects = newEffects()
	}
	for _, alias := range a.workload.Task.Outlets {
		if !ir.IsAlias(alias) {
			continue
		}
		if err := a.addAliasEvents(alias, a.result.Effects); err != nil {
			return fmt.Errorf("the output must name the assets of the alias `%s`: %w", strings.TrimPrefix(alias, ir.AliasScheme), err)
		}
	}
	a.result.Effects.addSecrets(a.masker.With(a.result.Secrets...))
	return a.result.Effects.Validate()
}

func (a *attempt) addAliasEvents(alias string, effects *Effects) error {
	elements, isList := a.result.Output.([]value.Value)
	if !isList && a.result.Output != nil {
		elements = []value.Value{a.result.Output}
	}
	uris := []string{}
	for i, element := range elements {
		uri, _ := element.(string)
		if record, isRecord := element.(map[string]value.Value); isRecord {
			uri, _ = record["uri"].(string)
		}
		if uri == "" || uri != strings.TrimSpace(uri) || ir.IsAlias(uri) {
			return fmt.Errorf("%s is neither an asset's URI nor a record with one in `uri`", value.Describe(element))
		}
		if a.masker.With(a.result.Secrets...).String(uri) != uri {
			return fmt.Errorf("the URI of element %d contains a secret", len(uris))
		}
		data, err := value.ToJSON(element)
		if err != nil {
			return err
		}
		if partition.ReadNameField(data) == "" {
			effects.AssetEvents[uri] = EffectValue{JSON: data}
		} else {
			effects.AliasRecords[fmt.Sprintf("%09d", i)] = EffectValue{JSON: data}
		}
		uris = append(uris, uri)
	}
	slices.Sort(uris)
	data, err := json.Marshal(slices.Compact(uris))
	effects.AssetEvents[alias] = EffectValue{JSON: data}
	return err
}
