package controller

// stepBatchSize bounds the dags or runs that a duty processes in one step, so that requests and results never wait long.
const stepBatchSize = 64

// backlog is a FIFO queue of dag ids without duplicates.
type backlog struct {
	ids      []string
	isQueued map[string]bool
}

func (b *backlog) add(ids ...string) {
	if b.isQueued == nil {
		b.isQueued = map[string]bool{}
	}
	for _, id := range ids {
		if !b.isQueued[id] {
			b.isQueued[id] = true
			b.ids = append(b.ids, id)
		}
	}
}

// popBatch removes and returns the first stepBatchSize ids.
func (b *backlog) popBatch() []string {
	count := min(len(b.ids), stepBatchSize)
	batch := b.ids[:count:count]
	for _, id := range batch {
		delete(b.isQueued, id)
	}
	b.ids = b.ids[count:]
	return batch
}
