package worker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// expectedOutputType returns the type that the action's result must have, or nil if the result is unused.
func (a *attempt) expectedOutputType() *ir.Type {
	switch task := a.workload.Task; {
	case task.Output != nil:
		return task.Output
	case task.Role == ir.RoleShortCircuit:
		return ir.BoolType
	case task.Role == ir.RoleBranch, a.isReadyByValue():
		return ir.AnyType
	default:
		return nil
	}
}

func (a *attempt) isReadyByValue() bool {
	return a.workload.Task.Role == ir.RoleSensor && a.action != nil && a.action.ReadyByValue
}

// processResult records result and its partitions, and checks it against the task's `expect`.
func (a *attempt) processResult(result value.Value) error {
	if err := a.recordResult(result); err != nil {
		return err
	}
	if err := a.checkExpectations(a.result.Output); err != nil {
		return err
	}
	if err := a.evaluateLoopCondition(); err != nil {
		return err
	}
	return a.recordPartitions()
}

// recordResult converts result according to the task's role and declared type, and records it.
func (a *attempt) recordResult(result value.Value) (err error) {
	expectedType := a.expectedOutputType()
	if expectedType == nil {
		return nil
	}
	if ready, isBool := result.(bool); a.isReadyByValue() && (result == nil || isBool && !ready) {
		return action.NotReady{Reason: "the result is " + eval.Literal(result)}
	}
	if result, err = a.convertResult(result, expectedType); err != nil {
		return fmt.Errorf("the output: %w", err)
	}
	switch a.workload.Task.Role {
	case ir.RoleBranch:
		a.result.Choice, err = a.parseChoice(result)
	case ir.RoleShortCircuit:
		var shouldContinue value.Value
		shouldContinue, err = value.Convert(result, ir.BoolType, a.location)
		a.result.Halt = shouldContinue == false
	default:
	}
	if err == nil && a.workload.Task.Output != nil {
		err = a.setOutput(result)
	}
	if err != nil {
		return fmt.Errorf("the output: %w", err)
	}
	return nil
}

func (a *attempt) convertResult(result value.Value, expectedType *ir.Type) (value.Value, error) {
	rawOutput, isRaw := result.(action.RawOutput)
	if !isRaw {
		return value.Convert(result, expectedType, a.location)
	}
	text := string(rawOutput)
	if a.workload.Task.Role == ir.RoleBranch {
		text = strings.TrimSpace(text)
		switch {
		case expectedType.Kind != ir.KindAny:
		case text == "":
			return nil, nil
		case !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, `"`):
			return text, nil
		}
	}
	if expectedType.Contains(ir.KindSecret) {
		a.log.addOutputSecret(a.buildLogMasker(), text) // The raw text may escape the secret differently.
	}
	return value.Parse(text, expectedType, a.location)
}

// parseChoice returns the task ids in a branch's result.
func (a *attempt) parseChoice(result value.Value) ([]string, error) {
	list, isList := result.([]value.Value)
	if !isList && result != nil {
		list = []value.Value{result}
	}
	ids := make([]string, len(list))
	for i, elem := range list {
		var isString bool
		if ids[i], isString = elem.(string); !isString {
			return nil, fmt.Errorf("a branch must return a task id or a list of ids, but got %s", value.Describe(elem))
		}
		maskedID := a.masker.String(ids[i])
		if maskedID != ids[i] && len(ir.ResolveChoice(a.workload.Task.Group, a.workload.DownstreamIDs, ids[i])) == 0 {
			ids[i] = maskedID
		}
	}
	return ids, nil
}

// setOutput records the converted value output, its JSON and its secrets in the result.
func (a *attempt) setOutput(output value.Value) error {
	outputType := a.workload.Task.Output
	outputSecrets := slices.DeleteFunc(value.Secrets(output, outputType), func(secret string) bool { return secret == "" })
	data, err := value.ToJSON(output)
	if err != nil {
		return err
	}
	if len(data) > ir.MaxOutputBytes {
		return fmt.Errorf("it takes %.1f MiB as JSON, and the limit is %d MiB; write it to a file, and give the file's path",
			float64(len(data))/(1<<20), ir.MaxOutputBytes>>20)
	}
	// Readers must get the same value now as from the store after a restart,
	// where a time that the type does not declare is a string.
	if outputType.Contains(ir.KindAny, ir.KindRecord) && containsTime(output) {
		if output, err = a.decodeOutput(data); err != nil {
			return err
		}
	}
	secrets := append(a.masker.FindSecrets(output), outputSecrets...)
	slices.Sort(secrets)
	a.result.Output = output
	a.result.JSON = data
	a.result.Secrets = slices.Compact(secrets)
	for _, secret := range outputSecrets {
		a.log.addOutputSecret(a.buildLogMasker(), secret)
	}
	*a.masker = a.masker.With(outputSecrets...)
	return nil
}

// decodeOutput reads the stored form of an output.
func (a *attempt) decodeOutput(data []byte) (value.Value, error) {
	output, err := value.FromJSON(data)
	if err != nil {
		return nil, err
	}
	return value.Convert(output, a.workload.Task.Output, a.location)
}

func containsTime(v value.Value) bool {
	switch v := v.(type) {
	case time.Time, time.Duration:
		return true
	case []value.Value:
		return slices.ContainsFunc(v, containsTime)
	case map[string]value.Value:
		for _, elem := range v {
			if containsTime(elem) {
				return true
			}
		}
	}
	return false
}
