package service

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"dagc/runtime/home"
	"dagc/runtime/store"
)

func TestGetLineage_TraversesOneDirectionFromEachAsset(t *testing.T) {
	s, err := Open(t.Context(), home.Home{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	// Each line is a dag id, the asset that triggers the dag, and the asset that it updates.
	for _, line := range []string{"first a b", "second b c", "third c d", "sibling a e", "joining f c", "round d d"} {
		fields := strings.Fields(line)
		links := []store.AssetLink{{DagID: fields[0], URI: fields[1]}, {DagID: fields[0], URI: fields[2], Task: "t"}}
		if err := s.store.Write(t.Context(), func(tx *store.Tx) error {
			return errors.Join(tx.PutDag(&store.Dag{ID: fields[0], Loaded: time.Now()}), tx.SetAssetLinks(fields[0], links, time.Now()))
		}); err != nil {
			t.Fatal(err)
		}
	}
	for limit, expected := range map[int][]string{2: {"first", "second"}, 100: {"first", "second", "third", "round"}} {
		links, isComplete, err := s.Assets().GetLineage(t.Context(), []string{"b"}, limit)
		var dags []string
		for _, link := range links {
			dags = append(dags, link.DagID)
		}
		if !slices.Equal(slices.Compact(dags), expected) || isComplete != (limit == 100) || err != nil {
			t.Errorf("limit %d: links %v, isComplete %v, %v", limit, links, isComplete, err)
		}
	}
}
