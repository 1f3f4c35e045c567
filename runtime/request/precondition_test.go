package request_test

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"dagc/runtime/engine"
	"dagc/runtime/request"
)

func TestHashInstances_CoversTaskIndexAndFinalState(t *testing.T) {
	t.Parallel()
	actual := request.HashInstances([]request.Instance{
		{TaskID: `long "id"`, MapIndex: 10, State: engine.Success},
		{TaskID: `long "id"`, MapIndex: 9, State: engine.Running},
		{TaskID: "b", MapIndex: engine.Unmapped, State: engine.Failed},
	})
	text := `"long \"id\"" 10 success` + "\n" + `"long \"id\"" 9 none` + "\n" + `"b" -1 failed` + "\n"
	if expected := fmt.Sprintf("%x", sha256.Sum256([]byte(text))); actual != expected {
		t.Errorf("HashInstances = %s, expected %s", actual, expected)
	}
}
