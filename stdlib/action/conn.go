package action

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"dagc/stdlib/conn"
)

// IsURI reports whether name is an inline connection URI rather than a connection name.
func IsURI(name string) bool { return strings.Contains(name, "://") }

// Conn returns the connection that key, of the Connection form, specifies by name or URI. It returns nil if
// key is unset, and an error if the name is undefined.
func (t *Try) Conn(key string) (*conn.Connection, error) {
	if !t.Has(key) {
		return nil, nil
	}
	name := t.String(key)
	if IsURI(name) {
		c, err := conn.Parse(name)
		return &c, err
	}
	c, ok := t.Conns[name]
	if !ok {
		return nil, conn.NewMissingError(name)
	}
	return &c, nil
}

// CheckConn reports a problem if key, of the Connection form, is a URI that is malformed or contains a
// secret.
func (u CallSite) CheckConn(key string) []Problem {
	operand := u.Keys[key]
	if operand == nil {
		return nil
	}
	name, _ := operand.Value.(string)
	if !IsURI(name) {
		return nil
	}
	switch c, err := conn.Parse(name); {
	case err != nil:
		return []Problem{{Code: "bad-connection", Operand: operand, Message: "this connection is not valid: " + err.Error()}}
	case len(c.Sensitive()) > 0:
		return []Problem{{
			Code: "bad-connection", Operand: operand, Message: "an inline connection URI cannot contain a password or a token",
			Help: "store it with `dagc connections add NAME`, and write its name here",
		}}
	}
	return nil
}

// TLS builds a client TLS configuration from PEM files: ca replaces the system's root certificates, and cert
// and key are the client certificate. Each may be empty; key defaults to cert.
func (t *Try) TLS(ca, cert, key string) (*tls.Config, error) {
	config := &tls.Config{}
	if ca != "" {
		pem, err := os.ReadFile(t.Path(ca))
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s contains no PEM certificate", ca)
		}
	}
	if cert != "" {
		pair, err := tls.LoadX509KeyPair(t.Path(cert), t.Path(cmp.Or(key, cert)))
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
