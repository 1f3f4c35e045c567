package request

import (
	"strings"

	"github.com/dustin/go-humanize/english"

	"dagc/runtime/auth"
)

// SetPool creates or updates a pool. A nil field keeps its value, but a new pool requires Slots.
type SetPool struct {
	withReply[Done]
	Name string `json:"name"`
	// Slots is -1 for no limit.
	Slots       *int    `json:"slots,omitempty"`
	Description *string `json:"description,omitempty"`
	// With New, an existing pool is ErrConflict. With Existing, a missing pool is ErrNotFound.
	New      bool `json:"new,omitempty"`
	Existing bool `json:"existing,omitempty"`
	// Revision, if not empty, makes the request ErrConflict unless it equals the pool's store.Pool.Revision.
	Revision string `json:"revision,omitempty"`
}

var _ = register[SetPool]()

// Declare implements Request.
func (r SetPool) Declare() Declaration {
	return newAudited("SetPool", auth.SetPool, auth.Target{Name: r.Name, Detail: r.formatSlots()}).
		withResources(auth.PoolResource, r.Name)
}

func (r SetPool) formatSlots() string {
	if r.Slots == nil {
		return ""
	}
	return english.Plural(*r.Slots, "slot", "")
}

// ImportPools is several SetPools, of which all or none take effect.
type ImportPools struct {
	withReply[Done]
	Pools []SetPool `json:"pools"`
}

var _ = register[ImportPools]()

// Declare implements Request.
func (r ImportPools) Declare() Declaration {
	names := make([]string, len(r.Pools))
	sizes := make([]string, len(r.Pools))
	for i, pool := range r.Pools {
		names[i] = pool.Name
		sizes[i] = pool.Name + ": " + pool.formatSlots()
	}
	return newAudited("ImportPools", auth.SetPool, auth.Target{Detail: strings.Join(sizes, ", ")}).
		withResources(auth.PoolResource, names...)
}

// DeletePool removes a pool other than the default one. Its tasks then wait.
type DeletePool struct {
	withReply[Done]
	Name string `json:"name"`
	// Revision is as in SetPool.
	Revision string `json:"revision,omitempty"`
}

var _ = register[DeletePool]()

// Declare implements Request.
func (r DeletePool) Declare() Declaration {
	return newAudited("DeletePool", auth.DeletePool, auth.Target{Name: r.Name}).withResources(auth.PoolResource, r.Name)
}
