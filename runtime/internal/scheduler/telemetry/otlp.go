package telemetry

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

const (
	defaultOTLPEndpoint = "http://localhost:4318"
	otlpProtocol        = "http/protobuf"
)

// lookupOTLPSetting returns the name and value of the variable for setting. The one for traces takes precedence.
func lookupOTLPSetting(setting string) (name, text string) {
	name = "OTEL_EXPORTER_OTLP_TRACES_" + setting
	if os.Getenv(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + setting
	}
	return name, strings.TrimSpace(os.Getenv(name))
}

func isVariableTrue(name string) bool {
	return strings.EqualFold(strings.TrimSpace(os.Getenv(name)), "true")
}

func isTracingEnabled() bool {
	if isVariableTrue("OTEL_SDK_DISABLED") {
		return false
	}
	if names := strings.Fields(strings.ReplaceAll(os.Getenv("OTEL_TRACES_EXPORTER"), ",", " ")); len(names) > 0 {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, "otlp") })
	}
	_, endpoint := lookupOTLPSetting("ENDPOINT")
	return endpoint != ""
}

// otlpClient implements otlptrace.Client for OTLP/HTTP. The SDK's own client, otlptracehttp, imports gRPC, whose
// initialization would add to the start-up of every command.
type otlpClient struct {
	*sender
	usesGzip bool
}

func newOTLPClient(log *slog.Logger) (*otlpClient, error) {
	if name, protocol := lookupOTLPSetting("PROTOCOL"); protocol != "" && !strings.EqualFold(protocol, otlpProtocol) {
		return nil, fmt.Errorf("%s is %q, and only %s is supported", name, protocol, otlpProtocol)
	}
	name, endpoint := lookupOTLPSetting("ENDPOINT")
	s, err := newSender(name, cmp.Or(endpoint, defaultOTLPEndpoint), "application/x-protobuf", log.With("exporter", "otlp"))
	if err != nil {
		return nil, err
	}
	if name == "OTEL_EXPORTER_OTLP_ENDPOINT" {
		s.endpoint = s.endpoint.JoinPath("v1/traces")
	}
	c := &otlpClient{sender: s}
	return c, errors.Join(c.configureHeaders(), c.configureCompression(), c.configureTimeout(), c.configureTLS())
}

func (c *otlpClient) configureHeaders() error {
	variableName, text := lookupOTLPSetting("HEADERS")
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		name, encodedValue, hasValue := strings.Cut(pair, "=")
		value, err := url.PathUnescape(encodedValue)
		if !hasValue || err != nil {
			return fmt.Errorf("%s must be NAME=VALUE pairs, separated by commas, with percent-encoded values", variableName)
		}
		c.header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	return nil
}

func (c *otlpClient) configureCompression() error {
	switch name, compression := lookupOTLPSetting("COMPRESSION"); strings.ToLower(compression) {
	case "", "none":
	case "gzip":
		c.usesGzip = true
		c.header.Set("Content-Encoding", "gzip")
	default:
		return fmt.Errorf("%s is %q, expected gzip or none", name, compression)
	}
	return nil
}

func (c *otlpClient) configureTimeout() error {
	name, text := lookupOTLPSetting("TIMEOUT")
	if text == "" {
		return nil
	}
	milliseconds, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return fmt.Errorf("%s is %q, expected a number of milliseconds", name, text)
	}
	c.client.Timeout = time.Duration(milliseconds) * time.Millisecond
	return nil
}

func (c *otlpClient) configureTLS() error {
	config := &tls.Config{}
	if name, path := lookupOTLPSetting("CERTIFICATE"); path != "" {
		certificates, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(certificates) {
			return fmt.Errorf("%s: %s contains no PEM certificate", name, path)
		}
	}
	if name, certificatePath := lookupOTLPSetting("CLIENT_CERTIFICATE"); certificatePath != "" {
		keyName, keyPath := lookupOTLPSetting("CLIENT_KEY")
		keyPair, err := tls.LoadX509KeyPair(certificatePath, keyPath)
		if err != nil {
			return fmt.Errorf("%s and %s: %w", name, keyName, err)
		}
		config.Certificates = []tls.Certificate{keyPair}
	}
	c.client.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true}
	return nil
}

func (*otlpClient) Start(context.Context) error { return nil }
func (*otlpClient) Stop(context.Context) error  { return nil }

// UploadTraces encodes spans as TracesData, which has the same wire format as ExportTraceServiceRequest. The sender
// logs a failed request.
func (c *otlpClient) UploadTraces(_ context.Context, spans []*tracepb.ResourceSpans) error {
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err == nil && c.usesGzip {
		body, err = compressBody(body)
	}
	if err == nil {
		c.send(body)
	}
	return err
}

func compressBody(body []byte) ([]byte, error) {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write(body)
	err = errors.Join(err, writer.Close())
	return compressed.Bytes(), err
}
