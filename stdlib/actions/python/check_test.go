package python

import (
	"strings"
	"testing"

	"dagc/stdlib/action"
)

func TestCheckCallable_SuggestsFix(t *testing.T) {
	for _, c := range []struct{ callable, param, help string }{
		{"etl.orders:Loader.run", "match", ""},
		{"etl:load", "from", "`from_`"},
		{"etl:load", "a-b", "rename"},
		{"etl.orders.load", "n", `write "etl.orders:load"`},
		{"./etl/orders.py:load", "n", `write "etl.orders:load"`},
		{"orders.py", "n", "a colon"},
		{"etl:load()", "n", "a colon"},
	} {
		problems := checkCallable(action.CallSite{
			Params: []string{c.param}, Keys: map[string]*action.Operand{"python_callable": {IsConstant: true, Value: c.callable}},
		})
		if len(problems) != min(1, len(c.help)) || c.help != "" && !strings.Contains(problems[0].Help, c.help) {
			t.Errorf("%+v: %+v", c, problems)
		}
	}
}
