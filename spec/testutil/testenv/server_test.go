package testenv_test

import (
	"net"
	"testing"

	"dagc/spec/testutil/testenv"
)

func TestFreePort_ReservesPortUntilTestEnds(t *testing.T) {
	reserved := map[string]bool{}
	for range 100 {
		reserved["127.0.0.1:"+testenv.ReservePort(t)] = true
	}
	if len(reserved) != 100 {
		t.Errorf("100 calls returned %d distinct ports", len(reserved))
	}
	for range 2000 {
		listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
		listener.Close()
		if reserved[listener.Addr().String()] {
			t.Fatalf("the kernel assigned the reserved address %s to another listener", listener.Addr())
		}
	}
	for address := range reserved {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		listener.Close()
	}
}
