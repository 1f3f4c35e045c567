package cli

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/vault"
	"dagc/stdlib/conn"
)

var connectionCollection = vaultCollection[conn.Connection](rpc.Connections)

func newConnectionsCommand() *cobra.Command {
	return newParentCommand("connections", "Manage the addresses and credentials of external systems",
		newConnectionsAddCommand(), newConnectionsGetCommand(), newConnectionsListCommand(), connectionCollection.newDeleteCommand("connection"),
		newConnectionsImportCommand())
}

func newConnectionsAddCommand() *cobra.Command {
	var (
		c                    conn.Connection
		port                 uint16
		uri, jsonText, extra string
		overwrite            bool
	)
	cmd := &cobra.Command{
		Use: "add NAME", Short: "Store a connection",
		Long: "Store a connection, given as a URI, as JSON or field by field.\n" +
			"Give - as the URI, the JSON or the password to read it from a prompt or from stdin.",
		Example: "  dagc connections add lake --conn-uri sqlite:///lake.db\n" +
			"  dagc connections add warehouse --conn-type postgres --conn-host db --conn-login etl --conn-password -",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			for prompt, text := range map[string]*string{"URI": &uri, "JSON": &jsonText, "Password": &c.Password} {
				if *text == "-" {
					if *text, err = readSecret(cmd, prompt); err != nil {
						return err
					}
				}
			}
			c.Type = conn.NormalizeType(c.Type)
			c.Port = int(port)
			if description := c.Description; uri+jsonText != "" {
				c, err = conn.Parse(uri + jsonText)
				c.Description = cmp.Or(description, c.Description)
			}
			if err == nil && extra != "" {
				c.Extra, err = conn.ParseExtra(extra)
			}
			if err != nil {
				return newUsageError("the connection is not valid: %w", err)
			}
			conflict := vault.Fail
			if overwrite {
				conflict = vault.Overwrite
			}
			return connectionCollection.putEntries(cmd, "connection", map[string]conn.Connection{args[0]: c}, conflict)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&uri, "conn-uri", "", "the whole connection as a `URI`, such as postgres://login:password@host:5432/database")
	flags.StringVar(&jsonText, "conn-json", "", "the whole connection as `JSON`")
	flags.StringVar(&c.Type, "conn-type", "", "the connection's `TYPE`, such as sqlite, postgres, mysql, http or smtp")
	flags.StringVar(&c.Host, "conn-host", "", "the connection's `HOST`")
	flags.Uint16Var(&port, "conn-port", 0, "the connection's `PORT`")
	flags.StringVar(&c.Schema, "conn-schema", "", "the connection's database or `SCHEMA`")
	flags.StringVar(&c.Login, "conn-login", "", "the connection's `LOGIN`")
	flags.StringVar(&c.Password, "conn-password", "", "the connection's `PASSWORD`")
	flags.StringVar(&extra, "conn-extra", "", "additional settings, as a `JSON` object")
	flags.StringVar(&c.Description, "conn-description", "", "a description, as `TEXT`")
	flags.BoolVar(&overwrite, "overwrite", false, "replace a connection of this name")
	cmd.MarkFlagsOneRequired("conn-uri", "conn-json", "conn-type")
	for _, field := range []string{"type", "host", "port", "schema", "login", "password"} {
		cmd.MarkFlagsMutuallyExclusive("conn-uri", "conn-json", "conn-"+field)
	}
	return withServerFlags(cmd)
}

// connectionRow is a connection without its secrets.
type connectionRow struct {
	ID string `json:"conn_id"`
	conn.Connection
}

func newConnectionTable() tableFormat[connectionRow] {
	return tableFormat[connectionRow]{"NAME,TYPE,HOST,PORT,SCHEMA,LOGIN,PASSWORD,EXTRA,DESCRIPTION", func(c connectionRow) []any {
		var port, extra string
		if c.Port != 0 {
			port = strconv.Itoa(c.Port)
		}
		if text, _ := json.Marshal(c.Extra); len(c.Extra) > 0 {
			extra = string(text)
		}
		return []any{c.ID, c.Type, c.Host, port, c.Schema, c.Login, c.Password, extra, c.Description}
	}}
}

func newConnectionsGetCommand() *cobra.Command {
	return newConnectionTable().newListCommand(&cobra.Command{
		Use: "get NAME", Short: "Show a connection as a task would get it, without its secrets",
		ValidArgsFunction: connectionCollection.completeNames,
	}, func(cmd *cobra.Command, client *rpc.Client, args []string) ([]connectionRow, error) {
		c, err := client.Call(cmd.Context(), rpc.GetConnection, args[0])
		return []connectionRow{{args[0], c}}, err
	})
}

func newConnectionsListCommand() *cobra.Command {
	return newConnectionTable().newListCommand(&cobra.Command{Use: "list", Short: "List the stored connections, without their secrets"},
		func(cmd *cobra.Command, client *rpc.Client, _ []string) (rows []connectionRow, _ error) {
			entries, err := client.Call(cmd.Context(), rpc.ListConnections, rpc.None{})
			for _, name := range slices.Sorted(maps.Keys(entries)) {
				rows = append(rows, connectionRow{name, entries[name]})
			}
			return rows, err
		})
}

func newConnectionsImportCommand() *cobra.Command {
	var overwrite bool
	cmd := &cobra.Command{
		Use: "import FILE", Short: "Store the connections of a JSON, YAML or .env file",
		RunE: func(cmd *cobra.Command, args []string) error {
			entries, err := readImport(cmd, args[0], vault.ReadConnections)
			if err != nil {
				return err
			}
			if overwrite {
				return connectionCollection.putEntries(cmd, "connection", entries, vault.Overwrite)
			}
			return connectionCollection.putEntries(cmd, "connection", entries, vault.Skip)
		},
	}
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "replace the connections that are stored, instead of skipping them")
	return withServerFlags(cmd)
}
