package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/vault"
)

func newPoolsCommand() *cobra.Command {
	pools := tableFormat[service.Pool]{"POOL,SLOTS,RUNNING,WAITING,DESCRIPTION,RATE,SOURCE", func(p service.Pool) []any {
		return []any{p.Name, p.Slots, p.Running, p.Waiting, p.Description, p.GetRate().String(), p.DescribeSource()}
	}}
	listPools := func(cmd *cobra.Command, client *rpc.Client, _ []string) ([]service.Pool, error) {
		return client.Call(cmd.Context(), rpc.ListPools, rpc.None{})
	}
	printPool := func(cmd *cobra.Command, client *rpc.Client, args []string) error {
		pool, err := client.Call(cmd.Context(), rpc.GetPool, args[0])
		if err != nil {
			return err
		}
		return pools.printItems(cmd, pool)
	}
	completeNames := completeFirstArgument(listPools, func(p service.Pool) string { return p.Name })
	return newParentCommand("pools", "Limit the number of concurrent tasks",
		pools.newListCommand(&cobra.Command{Use: "list", Short: "List the pools with their slot usage"}, listPools),
		withFormatFlags(withReadOnlyClient(&cobra.Command{Use: "get NAME", Short: "Show a pool", ValidArgsFunction: completeNames}, printPool)),
		withFormatFlags(withWritableClient(&cobra.Command{
			Use: "set NAME SLOTS [DESCRIPTION]", Short: "Create or update a pool", ValidArgsFunction: completeNames,
			Example: "  dagc pools set warehouse 4 'Queries of the warehouse'\n  dagc pools set default_pool -- -1   # no limit",
		}, func(cmd *cobra.Command, client *rpc.Client, args []string) error {
			if err := setPool(cmd, client, args); err != nil {
				return err
			}
			return printPool(cmd, client, args)
		})),
		withYesFlag(withWritableClient(&cobra.Command{Use: "delete NAME", Short: "Delete a pool; its tasks then wait", ValidArgsFunction: completeNames},
			func(cmd *cobra.Command, client *rpc.Client, args []string) error {
				if err := confirmAction(cmd, "Delete the pool %s?", args[0]); err != nil {
					return err
				}
				return sendRequest(cmd, client, request.DeletePool{Name: args[0]}, "Deleted the pool %s.", args[0])
			})),
		withWritableClient(&cobra.Command{Use: "import FILE", Short: "Store the pools of a JSON file"}, importPools),
		withReadOnlyClient(&cobra.Command{Use: "export FILE", Short: "Write the pools as JSON; - is stdout"}, exportPools))
}

func setPool(cmd *cobra.Command, client *rpc.Client, args []string) error {
	slots, err := strconv.Atoi(args[1])
	if err != nil {
		return newUsageError("SLOTS is %q, and must be a number", args[1])
	}
	req := request.SetPool{Name: args[0], Slots: &slots}
	if len(args) > 2 {
		req.Description = &args[2]
	}
	_, err = request.Do(cmd.Context(), client, "", req)
	return err
}

// poolEntry is a pool in Airflow's pool file, which is a JSON object keyed by pool name.
type poolEntry struct {
	Slots       *int   `json:"slots"`
	Description string `json:"description"`
	Deferred    bool   `json:"include_deferred,omitempty"`
}

func importPools(cmd *cobra.Command, client *rpc.Client, args []string) error {
	entries, err := readImport(cmd, args[0], func(_ string, data []byte) (entries map[string]poolEntry, _ error) {
		data = bytes.TrimPrefix(data, []byte("\ufeff"))
		if err := vault.CheckDuplicateKeys(data); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(data, &entries); err != nil {
			return nil, fmt.Errorf(`it is not of the form {"NAME": {"slots": 4, "description": "…"}}: %w`, err)
		}
		for name, entry := range entries {
			if name == "" || entry.Slots == nil || *entry.Slots < -1 {
				return nil, fmt.Errorf("the pool %q needs a name, and slots of -1 or more", name)
			}
		}
		return entries, nil
	})
	if err != nil {
		return err
	}
	var req request.ImportPools
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		req.Pools = append(req.Pools, request.SetPool{Name: name, Slots: entries[name].Slots, Description: new(entries[name].Description)})
	}
	if _, err := request.Do(cmd.Context(), client, "", req); err != nil {
		return err
	}
	for _, pool := range req.Pools {
		cmd.PrintErrf("Stored the pool %s.\n", pool.Name)
		if entries[pool.Name].Deferred {
			cmd.PrintErrln("Its include_deferred is ignored: a deferred task occupies no slot.")
		}
	}
	return nil
}

func exportPools(cmd *cobra.Command, client *rpc.Client, args []string) error {
	pools, err := client.Call(cmd.Context(), rpc.ListPools, rpc.None{})
	if err != nil {
		return err
	}
	entries := map[string]poolEntry{}
	for _, pool := range pools {
		entries[pool.Name] = poolEntry{Slots: &pool.Slots, Description: pool.Description}
	}
	if args[0] == "-" {
		return printJSON(cmd, entries)
	}
	data, err := json.MarshalIndent(entries, "", "  ")
	if err != nil {
		return err
	}
	return writePrivateFile(args[0], append(data, '\n'))
}
