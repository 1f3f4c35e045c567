package agent

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	"dagc/runtime/cluster/protocol"
)

// dialTunnel returns a connection to the embedded NATS.
func (c *Client) dialTunnel(joinToken string) (_ net.Conn, err error) {
	target := c.selectServer()
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), target.Scheme)), responseTimeout)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			conn.Close()
		}
	}()
	if target.Scheme == "https" {
		config := c.tls.Clone()
		config.ServerName = target.Hostname()
		conn = tls.Client(conn, config)
	}
	request, err := http.NewRequest(http.MethodGet, target.JoinPath(protocol.QueuePath).String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + joinToken}, "Connection": {"Upgrade"}, "Upgrade": {protocol.QueueUpgrade}}
	if err := errors.Join(conn.SetDeadline(time.Now().Add(responseTimeout)), request.Write(conn)); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		return nil, newStatusError(response)
	}
	return bufferedConn{conn, reader}, conn.SetDeadline(time.Time{})
}

// bufferedConn is a connection that is read through reader, which may have buffered data.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
