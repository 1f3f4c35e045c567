package worker

import (
	"encoding/json"
	"fmt"

	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

func (r *tryRuntime) SetAssetPartitions(uri string, names []string) error {
	data, err := json.Marshal(names)
	if err != nil {
		return err
	}
	return r.setEffect(partitionEffect, uri, data)
}

// recordPartitions evaluates the task's `outlet_partition` for the recorded output.
func (a *attempt) recordPartitions() error {
	expression := a.workload.Task.OutletPartition
	if expression == nil {
		return nil
	}
	result, err := a.env.Bind(eval.OutputVariable, a.result.Output).Eval(*expression)
	if err != nil {
		return fmt.Errorf("`outlet_partition`: %w", err)
	}
	list, isList := result.([]value.Value)
	if !isList {
		list = []value.Value{result}
	}
	a.result.Partitions = make([]string, len(list))
	for i, element := range list {
		name, isString := element.(string)
		if !isString {
			return fmt.Errorf("`outlet_partition` must be a string or a list of strings, but has %s", value.KindName(element))
		}
		a.result.Partitions[i] = a.masker.String(name)
	}
	return nil
}
