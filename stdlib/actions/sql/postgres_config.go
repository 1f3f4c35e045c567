package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"dagc/stdlib/conn"
)

var (
	// ignoredOptions are Airflow's extras, and libpq options that are obsolete or configure only GSSAPI or OAuth,
	// neither of which is negotiated.
	ignoredOptions = []string{
		"cursor", "iam", "redshift", "cluster-identifier", "aws_conn_id", "sqlalchemy_scheme", "sqlalchemy_query",
		"sslcompression", "gsslib", "gssdelegation", "oauth_issuer", "oauth_client_id", "oauth_client_secret", "oauth_scope",
	}
	// clientOptions are the libpq options that pgconn would send to the server, and that this package implements.
	clientOptions = []string{
		"hostaddr", "load_balance_hosts", "fallback_application_name", "requiressl", "gssencmode",
		"sslcrl", "sslcrldir", "ssl_min_protocol_version", "ssl_max_protocol_version",
		"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count",
	}
	// unsupportedOptions are the libpq options that can be neither implemented nor safely ignored.
	unsupportedOptions = []string{"requirepeer", "sslkeylogfile", "scram_client_key", "scram_server_key"}
)

// buildPostgresConfig converts c, whose extras are libpq options and server settings, to a pgconn configuration.
func buildPostgresConfig(c *conn.Connection) (*pgconn.Config, error) {
	options := collectOptions(c)
	addressesByHost, err := expandHosts(options)
	if err != nil {
		return nil, err
	}
	config, err := pgconn.ParseConfig(formatOptions(options))
	if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		parseErr.ConnString = "…"
	}
	if err != nil {
		return nil, err
	}
	if len(addressesByHost) > 0 {
		config.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
			if addresses := addressesByHost[host]; addresses != nil {
				return addresses, nil
			}
			return net.DefaultResolver.LookupHost(ctx, host)
		}
	}
	return config, applyClientOptions(config)
}

// collectOptions returns the non-empty libpq options of c. An extra overrides the field with the same meaning.
func collectOptions(c *conn.Connection) map[string]string {
	options := map[string]string{
		"host": c.Host, "dbname": c.Schema, "user": c.Login, "password": c.Password,
		"application_name": cmp.Or(c.Extra.Text("fallback_application_name"), "dagc"),
		"connect_timeout":  strconv.Itoa(int(connectTimeout.Seconds())),
	}
	if c.Port != 0 {
		options["port"] = strconv.Itoa(c.Port)
	}
	if strings.HasPrefix(c.Extra.Text("requiressl"), "1") {
		options["sslmode"] = "require"
	}
	for name := range c.Extra {
		options[name] = cmp.Or(c.Extra.Text(name), options[name])
	}
	options["client_encoding"] = "UTF8"
	options["datestyle"] = "ISO"
	maps.DeleteFunc(options, func(_, setting string) bool { return setting == "" })
	return options
}

// formatOptions returns options as a keyword/value connection string.
func formatOptions(options map[string]string) string {
	escaper := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(options)) {
		fmt.Fprintf(&text, "%s='%s' ", name, escaper.Replace(options[name]))
	}
	return text.String()
}

// expandHosts rewrites the host and port options as parallel lists in connection order. An element of host may have
// its own port. It returns the addresses that the hostaddr option assigns to each host, with their ports.
func expandHosts(options map[string]string) (addressesByHost map[string][]string, err error) {
	if options["hostaddr"] == "" && !strings.Contains(options["host"], ",") {
		return nil, nil
	}
	hosts := strings.Split(cmp.Or(options["host"], options["hostaddr"]), ",")
	ports := strings.Split(options["port"], ",")
	if len(ports) == 1 {
		ports = slices.Repeat(ports, len(hosts))
	}
	addresses := make([]string, len(hosts))
	if options["hostaddr"] != "" {
		addresses = strings.Split(options["hostaddr"], ",")
	}
	if len(ports) != len(hosts) || len(addresses) != len(hosts) {
		return nil, fmt.Errorf("it has %d hosts, but %d ports and %d hostaddr values", len(hosts), len(ports), len(addresses))
	}
	switch mode := options["load_balance_hosts"]; mode {
	case "", "disable":
	case "random":
		rand.Shuffle(len(hosts), func(i, j int) {
			for _, list := range [][]string{hosts, ports, addresses} {
				list[i], list[j] = list[j], list[i]
			}
		})
	default:
		return nil, fmt.Errorf("load_balance_hosts is %q, not disable or random", mode)
	}
	addressesByHost = map[string][]string{}
	for i, address := range addresses {
		if host, port, err := net.SplitHostPort(hosts[i]); err == nil {
			hosts[i] = host
			ports[i] = port
		}
		hosts[i] = strings.Trim(hosts[i], "[] ")
		if address == "" {
			continue
		}
		if hosts[i] == "" || strings.HasPrefix(hosts[i], "/") {
			hosts[i] = address
		}
		if ports[i] != "" {
			address = net.JoinHostPort(address, ports[i])
		}
		addressesByHost[hosts[i]] = append(addressesByHost[hosts[i]], address)
	}
	options["host"] = strings.Join(hosts, ",")
	if strings.Join(ports, "") != "" {
		options["port"] = strings.Join(ports, ",")
	}
	return addressesByHost, nil
}

// applyClientOptions applies the libpq options that pgconn left in config.RuntimeParams, and removes them from it.
func applyClientOptions(config *pgconn.Config) error {
	options := maps.Clone(config.RuntimeParams)
	for _, name := range slices.Concat(ignoredOptions, clientOptions) {
		delete(config.RuntimeParams, name)
	}
	for _, name := range unsupportedOptions {
		if options[name] != "" {
			return fmt.Errorf("the libpq option %s is not supported", name)
		}
	}
	if mode := cmp.Or(options["gssencmode"], "prefer"); mode != "prefer" && mode != "disable" {
		return fmt.Errorf("gssencmode is %q, but GSSAPI encryption is not supported; use disable or prefer, with sslmode", mode)
	}
	if err := configureKeepAlive(config, options); err != nil {
		return err
	}
	err := configureTLS(config.TLSConfig, options)
	for _, fallback := range config.Fallbacks {
		err = cmp.Or(err, configureTLS(fallback.TLSConfig, options))
	}
	return err
}

func configureKeepAlive(config *pgconn.Config, options map[string]string) error {
	numbers := map[string]int{}
	for _, name := range []string{"keepalives_idle", "keepalives_interval", "keepalives_count"} {
		number, err := strconv.Atoi(cmp.Or(options[name], "0"))
		if err != nil {
			return fmt.Errorf("%s is %q, not an integer", name, options[name])
		}
		numbers[name] = number
	}
	dialer := &net.Dialer{Timeout: config.ConnectTimeout, KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable:   options["keepalives"] != "0",
		Idle:     time.Duration(numbers["keepalives_idle"]) * time.Second,
		Interval: time.Duration(numbers["keepalives_interval"]) * time.Second,
		Count:    numbers["keepalives_count"],
	}}
	config.DialFunc = dialer.DialContext
	return nil
}
