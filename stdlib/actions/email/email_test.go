package email

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"dagc/stdlib/action"
	"dagc/stdlib/action/actiontest"
	"dagc/stdlib/conn"
	"dagc/stdlib/value"
)

// recordingSession records the SMTP commands that the server receives.
type recordingSession struct {
	conn       *smtp.Conn
	transcript string
	inbox      chan string
}

func (*recordingSession) AuthMechanisms() []string { return []string{sasl.Plain} }
func (*recordingSession) Reset()                   {}
func (*recordingSession) Logout() error            { return nil }

func (s *recordingSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, login, password string) error {
		s.transcript += "login " + login + "\n"
		if password != "right" {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *recordingSession) Mail(from string, _ *smtp.MailOptions) error {
	_, encrypted := s.conn.TLSConnectionState()
	s.transcript += fmt.Sprintf("tls %v\nfrom %s\n", encrypted, from)
	return nil
}

func (s *recordingSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.transcript += "for " + to + "\n"
	if strings.HasPrefix(to, "nobody") {
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	}
	return nil
}

func (s *recordingSession) Data(r io.Reader) error {
	data, err := io.ReadAll(r)
	s.inbox <- s.transcript + string(data)
	return err
}

// startServer starts a server of serverType (smtp, smtps or plain), and returns a try that uses it and the
// channel of received messages.
func startServer(t *testing.T, serverType, userinfo, extra string) (*action.Try, chan string) {
	issuer := httptest.NewTLSServer(nil) // Only for its certificate, which names 127.0.0.1.
	issuer.Close()
	inbox := make(chan string, 1)
	server := smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) { return &recordingSession{conn: c, inbox: inbox}, nil }))
	server.ErrorLog = log.New(io.Discard, "", 0)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	switch config := (&tls.Config{Certificates: issuer.TLS.Certificates}); serverType {
	case "smtps":
		listener = tls.NewListener(listener, config)
	case "smtp":
		server.TLSConfig = config
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { listener.Close() })

	try := actiontest.NewTry(t, actiontest.Fields{
		"email": "Hello\n.\nBye", "subject": "Ventes d'été", "to": []value.Value{"Zoë <a@example.com>", "b@example.com"}, "conn": "mail",
	})
	c, err := conn.Parse(fmt.Sprintf("%s://%s@%s?from_email=dagc@example.com&%s", serverType, userinfo, listener.Addr(), extra))
	try.Conns = map[string]conn.Connection{"mail": c}
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw})
	if err := errors.Join(err, os.WriteFile(try.Path("ca.pem"), ca, 0o600), os.WriteFile(try.Path("a b.csv"), []byte("1,2\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	return try, inbox
}

func TestEmail_DeliversOverEachTransport(t *testing.T) {
	for _, c := range []struct{ serverType, userinfo, extra, expected string }{
		{"smtp", "me:right", "ca=ca.pem", "login me\ntls true"},
		{"smtps", "me:right", "ca=ca.pem", "login me\ntls true"},
		{"smtps", "me:right", "ca=ca.pem&disable_tls=true", "login me\ntls true"},
		{"smtp", "me:right", "ca=ca.pem&disable_ssl=true", "login me\ntls true"},
		{"plain", "", "disable_tls=true&disable_ssl=true", "tls false"},
	} {
		try, inbox := startServer(t, c.serverType, c.userinfo, c.extra)
		try.Fields["attach"] = []value.Value{"a b.csv"}
		if _, err := runTask(t.Context(), try); err != nil {
			t.Fatalf("%s: %v", c.serverType, err)
		}
		actual := <-inbox
		for _, expected := range []string{
			c.expected + "\nfrom dagc@example.com\nfor a@example.com\nfor b@example.com\n",
			"Subject: =?UTF-8?q?Ventes_d'=C3=A9t=C3=A9?=", "Hello\r\n.\r\nBye", `filename="a b.csv"`, "MSwyCg==",
		} {
			if !strings.Contains(actual, expected) {
				t.Errorf("%s: no %q in\n%s", c.serverType, expected, actual)
			}
		}
	}
}

func TestSelectTransport_FollowsSmtpHook(t *testing.T) {
	for _, c := range []struct {
		uri  string
		mode encryptionMode
		port int
	}{
		{"smtp://h", startTLS, 587},
		{"smtp://h:465", implicitTLS, 465},
		{"smtp://h?disable_tls=true", implicitTLS, 465},
		{"smtp://h:587?disable_tls=true&disable_ssl=false", implicitTLS, 587},
		{"smtp://h?disable_ssl=true", startTLS, 25},
		{"smtp://h:465?disable_ssl=true", startTLS, 465},
		{"smtp://h?disable_ssl=true&disable_tls=true", plaintext, 25},
	} {
		connection, err := conn.Parse(c.uri)
		if mode, port := selectTransport(&connection); err != nil || mode != c.mode || port != c.port {
			t.Errorf("%s: mode %d, port %d (%v)", c.uri, mode, port, err)
		}
	}
}

func TestEmail_SendsHTMLWithCcAndBcc(t *testing.T) {
	try, inbox := startServer(t, "smtp", "me:right", "ca=ca.pem")
	try.Fields["html"] = true
	try.Fields["cc"] = []value.Value{"c@example.com"}
	try.Fields["bcc"] = []value.Value{"d@example.com"}
	if _, err := runTask(t.Context(), try); err != nil {
		t.Fatal(err)
	}
	actual := <-inbox
	if !strings.Contains(actual, "text/html") || !strings.Contains(actual, "Cc: <c@example.com>") || strings.Count(actual, "d@example.com") != 1 {
		t.Errorf("unexpected message:\n%s", actual)
	}
}

func TestEmail_SendsNothingOnError(t *testing.T) {
	for _, c := range []struct {
		serverType, userinfo, extra string
		fields                      actiontest.Fields
		expected                    string
	}{
		{"smtp", "me:right", "", nil, "certificate"},
		{"smtps", "me:right", "", nil, "certificate"},
		{"plain", "me:right", "", nil, "STARTTLS"},
		{"plain", "", "disable_tls=true", nil, "set disable_ssl=true"},
		{"smtp", "me:wrong", "ca=ca.pem", nil, "535"},
		{"smtp", "", "ca=ca.pem", actiontest.Fields{"to": []value.Value{"a@example.com", "nobody@example.com"}}, "no such user"},
		{"smtp", "", "ca=ca.pem", actiontest.Fields{"subject": "Hi\r\nBcc: c@example.com"}, "line break"},
		{"smtp", "", "ca=ca.pem", actiontest.Fields{"to": []value.Value{"a@example.com, c@example.com"}}, "not one email address"},
		{"smtp", "", "ca=ca.pem", actiontest.Fields{"to": []value.Value{"a@example.com\r\nBcc: c@example.com"}}, "not one email address"},
		{"smtp", "", "ca=ca.pem", actiontest.Fields{"attach": []value.Value{"absent.csv"}}, "cannot attach absent.csv"},
	} {
		try, inbox := startServer(t, c.serverType, c.userinfo, c.extra)
		maps.Copy(try.Fields, c.fields)
		_, err := runTask(t.Context(), try)
		actiontest.AssertError(t, err, c.expected)
		if len(inbox) > 0 {
			t.Errorf("%s: a message was sent", c.expected)
		}
	}
}

func TestEmail_StopsOnCancellation(t *testing.T) {
	unresponsiveListener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer unresponsiveListener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		client, err := unresponsiveListener.Accept()
		cancel()
		if err == nil {
			_, _ = io.Copy(io.Discard, client)
		}
	}()
	try := actiontest.NewTry(t, actiontest.Fields{"to": []value.Value{"a@example.com"}, "conn": "smtp://me%40example.com@" + unresponsiveListener.Addr().String()})
	if _, err := runTask(ctx, try); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}
