package sql

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dagc/spec/ir"
	"dagc/spec/testutil/testenv"
	"dagc/stdlib/action/actiontest"
	"dagc/stdlib/conn"
)

func testPostgresTypes(s server) {
	s.assertOutput(list{record{"moods": list{"sad", "so, so", nil}, "counts": list{1, 2}, "nested": list{list{3}}}}, ir.AnyType,
		`create type mood as enum ('sad', 'so, so'); create domain positive as int check (value > 0);
		create domain small as positive; create domain ints as int[];
		select '{sad,"so, so",null}'::mood[] moods, '{1,2}'::small[] counts, '{"{3}"}'::ints[] nested`)
	const text = "é \"a\"\\\n"
	for _, format := range []string{"hex", "escape"} {
		s.assertOutput(text, ir.StringType, `set bytea_output = {{}}; select convert_to({{}}, 'UTF8')`, format, text)
		s.assertError("binary data", ir.StringType, `set bytea_output = {{}}; select '\xff'::bytea`, format)
	}
}

func testLibpqOptions(s server) {
	uri := s.uri
	for _, query := range []string{
		"gssencmode=disable", "gssencmode=prefer&gsslib=gssapi", "sslcompression=0", "ssl_min_protocol_version=TLSv1.2",
		"sslcrl=none.crl", "requiressl=0", "load_balance_hosts=random", "keepalives=1&keepalives_idle=30",
	} {
		s.uri = uri + "?" + query
		s.assertOutput(1, ir.IntType, `select 1`)
	}
	s.uri = uri + "?fallback_application_name=etl"
	s.assertOutput("etl", ir.StringType, `show application_name`)
	for query, expected := range map[string]string{
		"gssencmode=require": "not supported", "requiressl=1": "TLS", "ssl_max_protocol_version=9": "TLSv1.3",
		"hostaddr=127.0.0.1,127.0.0.1": "2 hostaddr values",
	} {
		s.uri = uri + "?" + query
		s.assertError(expected, nil, `select 1`)
	}

	address := testenv.Must(url.Parse(uri)).Host
	closedAddress := "127.0.0.1:" + testenv.ReservePort(s)
	for _, s.uri = range []string{
		strings.Replace(uri, "127.0.0.1", "db.invalid", 1) + "?hostaddr=127.0.0.1",
		strings.Replace(uri, address, closedAddress+","+address, 1) + "?target_session_attrs=read-write",
		strings.Replace(uri, address, address+","+closedAddress, 1) + "?load_balance_hosts=random&hostaddr=127.0.0.1,127.0.0.1",
	} {
		s.assertOutput(1, ir.IntType, `select 1`)
	}
}

func TestBuildPostgresConfig_ChecksRevocation(t *testing.T) {
	publicKey, privateKey, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCRLSign,
	}
	authority := testenv.Must(x509.ParseCertificate(
		testenv.Must(x509.CreateCertificate(rand.Reader, template, template, publicKey, privateKey))))
	revocationList := testenv.Must(x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
		Number: big.NewInt(1), NextUpdate: time.Now().Add(time.Hour),
		RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: big.NewInt(7), RevocationTime: time.Now()}},
	}, authority, privateKey))
	directory := t.TempDir()
	writePEM := func(name, blockType string, data []byte) string {
		path := filepath.Join(directory, name)
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: data}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	uri := "postgres://127.0.0.1/db?sslmode=verify-ca&ssl_min_protocol_version=TLSv1.3&sslrootcert=" +
		writePEM("ca.pem", "CERTIFICATE", authority.Raw)
	for _, option := range []string{"&sslcrl=" + writePEM("0a1b2c3d.r0", "X509 CRL", revocationList), "&sslcrldir=" + directory} {
		config := testenv.Must(buildPostgresConfig(new(testenv.Must(conn.Parse(uri + option))))).TLSConfig
		verify := func(issuer []byte, serial int64) error {
			leaf := &x509.Certificate{RawIssuer: issuer, SerialNumber: big.NewInt(serial)}
			return config.VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{leaf}})
		}
		actiontest.AssertError(t, verify(authority.RawSubject, 7), "revoked")
		actiontest.AssertError(t, verify([]byte("another issuer"), 8), "no unexpired revocation list")
		if err := verify(authority.RawSubject, 8); err != nil || config.MinVersion != tls.VersionTLS13 {
			t.Errorf("%s: error %v, minimum version %x", option, err, config.MinVersion)
		}
	}
}
