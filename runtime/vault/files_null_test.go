package vault_test

import (
	"testing"

	"dagc/runtime/vault"
)

func TestReadVariables_ConvertsYAMLNulls(t *testing.T) {
	variables, err := vault.ReadVariables("v.yaml", []byte("c: null\nt: ~\nv: {value: null}\nd: {y: , z: null}\nq: 'null'\n"))
	if err != nil {
		t.Fatal(err)
	}
	for name, expected := range map[string]string{"c": "", "t": "", "v": "", "d": `{"y":"","z":null}`, "q": "null"} {
		if actual := variables[name].Value; actual != expected {
			t.Errorf("%s: actual %q, expected %q", name, actual, expected)
		}
	}
}
