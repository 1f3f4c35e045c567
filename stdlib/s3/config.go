package s3

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7"

	"dagc/stdlib/conn"
)

// connectionExtra holds the extras of Airflow's `aws` connection that apply to S3.
type connectionExtra struct {
	AccessKey        string `json:"aws_access_key_id"`
	SecretKey        string `json:"aws_secret_access_key"`
	SessionToken     string `json:"aws_session_token"`
	Region           string `json:"region_name"`
	Profile          string `json:"profile_name"`
	Endpoint         string `json:"endpoint_url"`
	RoleARN          string `json:"role_arn"`
	AssumeRoleMethod string `json:"assume_role_method"`
	AssumeRole       struct {
		ExternalID      string `json:"ExternalId"`
		RoleSessionName string
		DurationSeconds int
		Policy          string
	} `json:"assume_role_kwargs"`
	Services map[string]struct {
		Endpoint string `json:"endpoint_url"`
	} `json:"service_config"`
	Botocore struct {
		SignatureVersion string            `json:"signature_version"`
		Proxies          map[string]string `json:"proxies"`
		S3               struct {
			AddressingStyle string `json:"addressing_style"`
		} `json:"s3"`
	} `json:"config_kwargs"`
}

// clientConfig merges a connection, the environment and the AWS profile, in that order of precedence.
type clientConfig struct {
	extra    connectionExtra
	profile  profile
	endpoint *url.URL
	// region is empty if each bucket's region is to be looked up.
	region string
	// verify is a boolean, the path of a CA bundle, or empty.
	verify string
}

func loadConfig(connection *conn.Connection) (*clientConfig, error) {
	connection = cmp.Or(connection, &conn.Connection{})
	extra, err := decodeExtra(connection)
	if err != nil {
		return nil, err
	}
	config := &clientConfig{extra: extra}
	config.profile, err = loadProfile(cmp.Or(extra.Profile, os.Getenv("AWS_PROFILE")))
	if err != nil {
		return nil, err
	}
	settings := config.profile.settings
	config.region = cmp.Or(extra.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), settings["region"])
	config.verify = cmp.Or(connection.Extra.Text("verify"), os.Getenv("AWS_CA_BUNDLE"), settings["ca_bundle"])
	config.endpoint, err = url.Parse(config.getEndpoint("s3"))
	if err != nil || config.endpoint.Scheme != "http" && config.endpoint.Scheme != "https" ||
		config.endpoint.User != nil || strings.Trim(config.endpoint.Path, "/") != "" {
		return nil, errors.New("endpoint_url must have the form https://HOST[:PORT] or http://HOST[:PORT]")
	}
	return config, nil
}

func decodeExtra(connection *conn.Connection) (extra connectionExtra, err error) {
	if connection.Type != "" && connection.Type != "aws" && connection.Type != "s3" {
		return extra, fmt.Errorf("an s3:// URL needs a connection of type aws, not %s", connection.Type)
	}
	fields := map[string]any{}
	for name, data := range connection.Extra {
		fields[name] = data
		// In a URI, a nested object is a string that contains JSON.
		if object, err := conn.ParseExtra(connection.Extra.Text(name)); err == nil && object != nil {
			fields[name] = object
		}
	}
	data, err := json.Marshal(fields)
	if err != nil {
		return extra, err
	}
	if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(data, &extra)); ok {
		return extra, fmt.Errorf("the connection's %s cannot be a JSON %s", typeErr.Field, typeErr.Value)
	}
	if connection.Login != "" || connection.Password != "" {
		extra.AccessKey = connection.Login
		extra.SecretKey = connection.Password
	}
	switch {
	case (extra.AccessKey == "") != (extra.SecretKey == ""):
		return extra, errors.New("the connection needs both an access key id (login) and a secret access key (password)")
	case connection.Host != "" && extra.Endpoint == "" && extra.Services["s3"].Endpoint == "":
		return extra, errors.New("an aws connection does not use its host; remove it, or set the extra endpoint_url")
	case extra.AssumeRoleMethod != "" && extra.AssumeRoleMethod != "assume_role":
		return extra, fmt.Errorf("the connection's assume_role_method %q is not supported", extra.AssumeRoleMethod)
	}
	return extra, nil
}

// getEndpoint returns the URL of service, which is "s3" or "sts".
func (c *clientConfig) getEndpoint(service string) string {
	host := service + ".amazonaws.com"
	if c.region != "" {
		host = service + "." + c.region + ".amazonaws.com"
	}
	if strings.HasPrefix(c.region, "cn-") {
		host += ".cn"
	}
	return cmp.Or(c.extra.Services[service].Endpoint, c.extra.Endpoint,
		os.Getenv("AWS_ENDPOINT_URL_"+strings.ToUpper(service)), os.Getenv("AWS_ENDPOINT_URL"),
		c.profile.settings["endpoint_url"], "https://"+host)
}

func (c *clientConfig) getBucketLookup() minio.BucketLookupType {
	switch c.extra.Botocore.S3.AddressingStyle {
	case "path":
		return minio.BucketLookupPath
	case "virtual":
		return minio.BucketLookupDNS
	}
	return minio.BucketLookupAuto
}

func (c *clientConfig) newTransport(baseDir string) (*http.Transport, error) {
	transport, err := minio.DefaultTransport(true)
	if err != nil {
		return nil, err
	}
	if address := c.extra.Botocore.Proxies[c.endpoint.Scheme]; address != "" {
		proxyURL, err := url.Parse(address)
		if err != nil || proxyURL.Host == "" {
			return nil, errors.New("the connection's config_kwargs.proxies must hold URLs such as http://HOST:PORT")
		}
		transport.Proxy = http.ProxyURL(proxyURL)
	}
	if isEnabled, err := strconv.ParseBool(cmp.Or(c.verify, "true")); err == nil {
		transport.TLSClientConfig.InsecureSkipVerify = !isEnabled
		return transport, nil
	}
	bundlePath := c.verify
	if !filepath.IsAbs(bundlePath) {
		bundlePath = filepath.Join(baseDir, bundlePath)
	}
	bundle, err := os.ReadFile(bundlePath)
	if err != nil {
		return nil, fmt.Errorf("cannot read the CA bundle: %w", err)
	}
	transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("the CA bundle %s contains no PEM certificate", c.verify)
	}
	return transport, nil
}
