package email

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	gomail "github.com/wneessen/go-mail"

	"dagc/stdlib/action"
	"dagc/stdlib/conn"
)

const (
	relayPort       = 25
	implicitTLSPort = 465
	submissionPort  = 587
)

// encryptionMode is how an SMTP session is encrypted.
type encryptionMode int

const (
	startTLS encryptionMode = iota
	implicitTLS
	plaintext
)

// selectTransport returns the encryption mode and the port for c. If disable_ssl or disable_tls is true, both follow
// Airflow's SmtpHook, where disable_ssl turns off implicit TLS and disable_tls turns off STARTTLS. With neither,
// SmtpHook attempts both, which servers reject, so the connection's type and port decide.
func selectTransport(c *conn.Connection) (mode encryptionMode, port int) {
	disableSSL := c.Extra.Bool("disable_ssl")
	disableTLS := c.Extra.Bool("disable_tls")
	switch {
	case disableSSL && disableTLS:
		return plaintext, cmp.Or(c.Port, relayPort)
	case disableSSL:
		return startTLS, cmp.Or(c.Port, relayPort)
	case disableTLS, c.Type == "smtps", c.Port == implicitTLSPort:
		return implicitTLS, cmp.Or(c.Port, implicitTLSPort)
	}
	return startTLS, cmp.Or(c.Port, submissionPort)
}

func sendMessage(ctx context.Context, try *action.Try, c *conn.Connection, message *gomail.Msg) error {
	err := runSession(ctx, try, c, message)
	if message.IsDelivered() {
		return nil // A failed QUIT must not cause a retry, which would send the message twice.
	}
	return err
}

// CheckConnection connects and logs in to the SMTP server of c, and sends no message.
func CheckConnection(ctx context.Context, try *action.Try, c *conn.Connection) error {
	return runSession(ctx, try, c)
}

// runSession connects and logs in to the server of c, sends messages, and disconnects.
func runSession(ctx context.Context, try *action.Try, c *conn.Connection, messages ...*gomail.Msg) error {
	timeout, err := time.ParseDuration(cmp.Or(c.Extra.Text("timeout"), "120") + "s")
	if err != nil {
		return errors.New("its timeout is not a number of seconds")
	}
	config, err := try.TLS(c.Extra.Text("ca"), "", "")
	if err != nil {
		return err
	}
	config.ServerName = c.Host
	config.InsecureSkipVerify = c.Extra.Text("ssl_context") == "none"
	mode, port := selectTransport(c)

	// go-mail observes the context only while dialing, so cancellation closes the socket.
	session, closeSession := context.WithCancel(ctx)
	defer closeSession()
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(session, func() { socket.Close() })
		if mode == implicitTLS {
			return tls.Client(socket, config), socket.SetDeadline(time.Now().Add(timeout))
		}
		return socket, socket.SetDeadline(time.Now().Add(timeout))
	}
	options := []gomail.Option{
		gomail.WithPort(port), gomail.WithTimeout(timeout), gomail.WithTLSConfig(config), gomail.WithDialContextFunc(dial),
		gomail.WithoutNoop(), gomail.WithoutRset(),
	}
	switch mode {
	case implicitTLS:
		options = append(options, gomail.WithSSL())
	case plaintext:
		options = append(options, gomail.WithTLSPolicy(gomail.NoTLS))
	}
	if c.Password != "" {
		options = append(options, gomail.WithUsername(c.Login), gomail.WithPassword(c.Password),
			gomail.WithOpportunisticSMTPAuth(gomail.SMTPAuthPlain, gomail.SMTPAuthLogin, gomail.SMTPAuthSCRAMSHA256, gomail.SMTPAuthCramMD5))
	}
	client, err := gomail.NewClient(c.Host, options...)
	if err != nil {
		return err
	}
	err = client.DialAndSendWithContext(ctx, messages...)
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok && mode == implicitTLS {
		return fmt.Errorf("%w; set disable_ssl=true for STARTTLS, and also disable_tls=true for no encryption", err)
	}
	return err
}
