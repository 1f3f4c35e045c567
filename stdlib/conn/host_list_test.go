package conn

import "testing"

func TestParse_KeepsHostList(t *testing.T) {
	for _, hosts := range []string{"a:5432,b:5433", "a:5432,b", "[::1]:5432,[::2]", "a,b:5433,c"} {
		uri := "postgres://etl:pw@" + hosts + "/sales"
		if c, err := Parse(uri); err != nil || c.Host != hosts || c.Port != 0 || c.URI() != uri {
			t.Errorf("%s: host %q, port %d, URI %s, error %v", uri, c.Host, c.Port, c.URI(), err)
		}
	}
	if _, err := Parse("postgres://a:x,b:5433/sales"); err == nil {
		t.Error("a list with the port x was accepted")
	}
}
