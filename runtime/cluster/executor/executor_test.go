package executor

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

func TestRemoveUnreadSecrets_KeepsOnlyReadableSecrets(t *testing.T) {
	secrets := []string{"in-a", "in-ab", "in-element", "in-event", "in-output", "in-sibling"}
	for _, c := range []struct {
		action, script, code string
		events               bool
		expected             string
	}{
		{"bash", "echo each of the params", `task("up").state`, false, ""},
		{"bash", "", `task("up").state + task("up").output`, false, "in-output"},
		{"bash", "", `params.a + task("up").state`, false, "in-a"},
		{"bash", "", `params["a" + "b"]`, false, "in-a in-ab in-output"},
		{"bash", "", "events", true, "in-event in-output"},
		{"bash", "", "each[0]", false, "in-element in-output"},
		{"bash", "", "each[1]", false, "in-output"},
		{"python", "print(1)", "1", false, "in-output"},
		{"python", "print(ctx.ds)", "1", false, "in-a in-ab in-event in-output"},
	} {
		fields := map[string]ir.Expr{c.action: eval.ConstExpr(c.script), "env": {Code: c.code}}
		workload := worker.Workload{
			Task:    &ir.Task{Action: c.action, Fields: fields, Needs: ir.Needs{Events: c.events}},
			Secrets: []string{"in-a!", "in-ab!", "in-element!", "in-event!", "in-output!", "in-sibling!"},
			Env: eval.Env{
				Tasks: map[string]eval.Result{"up": {Output: "in-output!"}}, Each: []value.Value{"in-element!", "plain"},
				Context: eval.Context{
					Params: map[string]value.Value{"a": "in-a!", "ab": []value.Value{"in-ab!"}, "copy": "in-output!"},
					Events: []eval.Event{{Output: json.RawMessage(`"in-event\u0021"`)}},
				},
			},
		}
		packed := protocol.Pack(removeUnreadSecrets(workload, stdlib.Actions().Lookup(c.action)), "")
		text, _ := json.Marshal(packed)
		var sent []string
		for _, secret := range secrets {
			if strings.Contains(string(text), secret+"!") || strings.Contains(string(text), secret+`\`) {
				sent = append(sent, secret)
			}
		}
		if masked := strings.ReplaceAll(strings.Join(packed.Masked, " "), "!", ""); strings.Join(sent, " ") != c.expected || masked != c.expected {
			t.Errorf("%s %s: sent %v and masked %s, want %s", c.action, c.code, sent, masked, c.expected)
		}
		if len(workload.Env.Context.Params) != 3 || workload.Env.Each[0] == nil || workload.Env.Tasks["up"].Output == nil {
			t.Error("the run's own values have changed")
		}
	}
}

func TestFindAttempt_ExpiresUnrecoveredClaim(t *testing.T) {
	for wait, isEnded := range map[time.Duration]bool{time.Hour: false, -time.Hour: true} {
		e := &Executor{inheritedClaims: map[string]store.Claim{"a": {}}, recoveryDeadline: time.Now().Add(wait)}
		if _, err := e.findAttempt("a"); err == nil || errors.Is(err, errAttemptEnded) != isEnded {
			t.Errorf("with %s left: got %v", wait, err)
		}
	}
}

func TestSigner_RejectsExpiredAndForgedTokens(t *testing.T) {
	tokenSigner := signer("key")
	if tokenRole, id, err := tokenSigner.verify(tokenSigner.signToken(runner, "a", time.Minute)); tokenRole != runner || id != "a" || err != nil {
		t.Errorf("got %s %s %v", tokenRole, id, err)
	}
	for _, token := range []string{
		"", tokenSigner.signToken(runner, "a", -2*time.Second), signer("other").signToken(runner, "a", time.Minute),
		strings.Replace(tokenSigner.signToken(runner, "a", time.Minute), ".a.", ".b.", 1),
	} {
		if _, _, err := tokenSigner.verify(token); !errors.Is(err, errInvalidTryToken) {
			t.Errorf("%s: got %v", token, err)
		}
	}
}
