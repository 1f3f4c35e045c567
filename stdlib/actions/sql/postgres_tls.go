package sql

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// tlsVersions maps libpq's protocol names to their versions. An unset option selects Go's default.
var tlsVersions = map[string]uint16{
	"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
}

// configureTLS applies libpq's protocol version and revocation options to config, which is nil without TLS.
func configureTLS(config *tls.Config, options map[string]string) error {
	if config == nil {
		return nil
	}
	fields := map[string]*uint16{"ssl_min_protocol_version": &config.MinVersion, "ssl_max_protocol_version": &config.MaxVersion}
	for name, field := range fields {
		version, ok := tlsVersions[strings.ToLower(options[name])]
		if !ok {
			return fmt.Errorf("%s is %q, not TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3", name, options[name])
		}
		*field = version
	}
	// As in libpq, revocation is checked only if there is a root certificate to verify against.
	if config.RootCAs == nil || options["sslcrl"]+options["sslcrldir"] == "" {
		return nil
	}
	lists, err := loadRevocationLists(options["sslcrl"], options["sslcrldir"])
	if err != nil {
		return err
	}
	config.VerifyConnection = func(state tls.ConnectionState) error { return checkRevocation(state.PeerCertificates, lists) }
	return nil
}

// loadRevocationLists reads the PEM file at path, and those in directory with the names that `openssl rehash` creates.
func loadRevocationLists(path, directory string) ([]*x509.RevocationList, error) {
	var paths []string
	if directory != "" {
		paths, _ = filepath.Glob(filepath.Join(directory, "*.r[0-9]*")) // checkRevocation rejects an empty result.
	}
	if path != "" {
		paths = append(paths, path)
	}
	var lists []*x509.RevocationList
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the certificate revocation list: %w", err)
		}
		for block, remainder := pem.Decode(data); block != nil; block, remainder = pem.Decode(remainder) {
			list, err := x509.ParseRevocationList(block.Bytes)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			lists = append(lists, list)
		}
	}
	return lists, nil
}

// checkRevocation returns an error if lists revokes a certificate of chain, or has no current list for the leaf.
func checkRevocation(chain []*x509.Certificate, lists []*x509.RevocationList) error {
	for i, certificate := range chain {
		hasCurrentList := false
		for _, list := range lists {
			if !bytes.Equal(list.RawIssuer, certificate.RawIssuer) {
				continue
			}
			hasCurrentList = hasCurrentList || list.NextUpdate.IsZero() || time.Now().Before(list.NextUpdate)
			for _, entry := range list.RevokedCertificateEntries {
				if entry.SerialNumber.Cmp(certificate.SerialNumber) == 0 {
					return fmt.Errorf("the certificate of %q is revoked", certificate.Subject)
				}
			}
		}
		if i == 0 && !hasCurrentList {
			return fmt.Errorf("sslcrl and sslcrldir contain no unexpired revocation list from %q", certificate.Issuer)
		}
	}
	return nil
}
