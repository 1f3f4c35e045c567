package cli

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"dagc/spec/ir"
	"dagc/stdlib/timetable"
	"dagc/stdlib/value"
)

// paramFlags specify a run's params, as a JSON object like Airflow's or as NAME=VALUE pairs.
type paramFlags struct {
	conf  string
	pairs []string
}

func (p *paramFlags) addFlags(cmd *cobra.Command, name, shorthand string) *cobra.Command {
	cmd.Flags().StringVarP(&p.conf, name, shorthand, "", "set the params, as a `JSON` object")
	cmd.Flags().StringArrayVarP(&p.pairs, "param", "p", nil, "set a param, as `NAME=VALUE`; a list, map or record is JSON")
	return cmd
}

func (p *paramFlags) parseValues(dag *ir.Dag) (map[string]value.Value, error) {
	conf, err := value.FromJSON([]byte(cmp.Or(p.conf, "{}")))
	params, ok := conf.(map[string]value.Value)
	if err != nil || !ok {
		return nil, newUsageError(`the params are not a JSON object such as '{"name": "value"}'`)
	}
	pairs, err := parseParams(dag, p.pairs)
	maps.Copy(params, pairs)
	return params, err
}

func (p *paramFlags) encodeJSON(dag *ir.Dag) (json.RawMessage, error) {
	params, err := p.parseValues(dag)
	if err != nil {
		return nil, err
	}
	return value.ToJSON(params)
}

// parseParams parses NAME=VALUE arguments according to the types of the dag's params.
func parseParams(dag *ir.Dag, args []string) (map[string]value.Value, error) {
	zone, err := timetable.Location(dag.Schedule.Timezone)
	if err != nil {
		return nil, err
	}
	params := map[string]value.Value{}
	for _, arg := range args {
		name, text, ok := strings.Cut(arg, "=")
		if !ok {
			return nil, newUsageError("-p %s has no value; write -p %[1]s=VALUE", arg)
		}
		params[name] = text
		// Creating the run rejects an undeclared name, and lists the declared ones.
		if i := slices.IndexFunc(dag.Params, func(p ir.Param) bool { return p.Name == name }); i >= 0 {
			if params[name], err = value.Parse(text, dag.Params[i].Type, zone); err != nil {
				return nil, newUsageError("param `%s`: %v", name, err)
			}
		}
	}
	return params, nil
}
