package graphlayout

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"dagc/spec/ir"
)

// buildGraph makes a graph from "id < upstream upstream". Dots in ids make groups.
func buildGraph(t testing.TB, specs ...string) *ir.Graph {
	dag := &ir.Dag{ID: "d"}
	groups := map[string]bool{"": true}
	getParentID := func(id string) string { return id[:max(0, strings.LastIndex(id, "."))] }
	for _, spec := range specs {
		id, upstream, _ := strings.Cut(spec, " < ")
		dag.Tasks = append(dag.Tasks, &ir.Task{ID: id, Group: getParentID(id), Upstream: strings.Fields(upstream), TriggerRule: ir.AllSuccess})
		for group := getParentID(id); !groups[group]; group = getParentID(group) {
			groups[group] = true
			dag.Groups = append(dag.Groups, &ir.Group{ID: group, Parent: getParentID(group)})
		}
	}
	slices.SortFunc(dag.Tasks, func(a, b *ir.Task) int { return strings.Compare(a.ID, b.ID) })
	slices.SortFunc(dag.Groups, func(a, b *ir.Group) int { return strings.Compare(a.ID, b.ID) })
	graph, err := ir.NewGraph(dag)
	if err != nil {
		t.Fatal(err)
	}
	return graph
}

// generateGraph creates size tasks, each with up to three upstream tasks among the maxDistance tasks before
// it.
func generateGraph(t testing.TB, seed uint64, size, maxDistance int, groups ...string) *ir.Graph {
	random := rand.New(rand.NewPCG(seed, 0))
	var ids, specs []string
	for n := range size {
		var upstream []string
		for range min(n, random.IntN(4)) {
			upstream = append(upstream, ids[n-1-random.IntN(min(n, maxDistance))])
		}
		ids = append(ids, fmt.Sprint(groups[random.IntN(len(groups))], "t", n))
		specs = append(specs, ids[n]+" < "+strings.Join(slices.Compact(slices.Sorted(slices.Values(upstream))), " "))
	}
	return buildGraph(t, specs...)
}

func (r Rect) overlaps(o Rect) bool {
	return r.X < o.X+o.Width && o.X < r.X+r.Width && r.Y < o.Y+o.Height && o.Y < r.Y+r.Height
}

func (r Rect) contains(o Rect) bool {
	return r.X < o.X && o.X+o.Width < r.X+r.Width && r.Y < o.Y && o.Y+o.Height < r.Y+r.Height
}

// collectEdgePairs returns the pairs of ids that l connects, directly or through a junction.
func collectEdgePairs(l *Layout) map[[2]string]bool {
	pairs := map[[2]string]bool{}
	for _, in := range l.Edges {
		for _, out := range l.Edges {
			if from, to := l.Nodes[in.From].ID, l.Nodes[out.To].ID; from != "" && to != "" &&
				(in.From == out.From && in.To == out.To || in.To == out.From && l.Nodes[in.To].ID == "") {
				pairs[[2]string{from, to}] = true
			}
		}
	}
	return pairs
}

func checkGeometry(t *testing.T, l *Layout) {
	t.Helper()
	var shapes []Box
	for _, n := range l.Nodes {
		if n.ID != "" {
			shapes = append(shapes, Box{ID: n.ID, Rect: n.Rect})
		}
	}
	for _, e := range l.Edges {
		for i, p := range e.Points[1:] {
			from := e.Points[i]
			bounds := Rect{min(from.X, p.X), min(from.Y, p.Y), max(from.X, p.X) - min(from.X, p.X), max(from.Y, p.Y) - min(from.Y, p.Y)}
			if index := slices.IndexFunc(shapes, func(b Box) bool { return b.overlaps(bounds) }); index >= 0 {
				t.Fatalf("an edge from %s runs through %s", l.Nodes[e.From].ID, shapes[index].ID)
			}
		}
	}
	shapes = append(shapes, l.Boxes...)
	for i, a := range shapes {
		if !(Rect{0, 0, l.Width, l.Height}).contains(a.Rect) {
			t.Fatalf("%+v is outside the layout", a)
		}
		for j, b := range shapes {
			if isNested := strings.HasPrefix(b.ID, a.ID+"."); isNested && !a.contains(b.Rect) {
				t.Fatalf("%+v does not contain %+v", a, b)
			} else if i != j && !isNested && !strings.HasPrefix(a.ID, b.ID+".") && a.overlaps(b.Rect) {
				t.Fatalf("%+v overlaps %+v", a, b)
			}
		}
	}
}

func TestNew_LaysOutRandomGraphsWithoutOverlap(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			graph := generateGraph(t, seed, int(seed%30), 3+int(seed%7), "", "", "g.", "g.h.", "g.i.j.", "k.")
			collapsed := []string{"", "g", "g.h"}[seed%3]
			options := Options{Collapse: func(group string) bool { return group == collapsed }}
			l := New(graph, options)
			checkGeometry(t, l)
			getVisibleID := func(id string) string {
				if strings.HasPrefix(id, collapsed+".") {
					return collapsed
				}
				return id
			}
			expected := map[[2]string]bool{}
			for _, task := range graph.Dag.Tasks {
				for _, parent := range task.Upstream {
					if getVisibleID(parent) != getVisibleID(task.ID) {
						expected[[2]string{getVisibleID(parent), getVisibleID(task.ID)}] = true
					}
				}
			}
			if actual := collectEdgePairs(l); !reflect.DeepEqual(actual, expected) {
				t.Errorf("actual the edges %v, expected %v", actual, expected)
			}
			if !reflect.DeepEqual(l, New(graph, options)) {
				t.Error("a second layout differs")
			}
		})
	}
}

func TestNew_DrawsChainsStraight(t *testing.T) {
	l := New(buildGraph(t, "a", "b", "c", "z < a", "y < b", "x < c", "m < y", "n < z", "o < x"), Options{})
	for _, e := range l.Edges {
		if len(e.Points) != 2 || e.Points[0].Y != e.Points[1].Y {
			t.Errorf("%s to %s runs %v", l.Nodes[e.From].ID, l.Nodes[e.To].ID, e.Points)
		}
	}
}

// buildBipartiteGraph creates two sets of size tasks, with an edge for every pair.
func buildBipartiteGraph(t testing.TB, size int) *ir.Graph {
	var first, specs []string
	for n := range size {
		first = append(first, fmt.Sprint("a", n))
	}
	for n := range size {
		specs = append(specs, fmt.Sprint("b", n, " < ", strings.Join(first, " ")))
	}
	return buildGraph(t, append(specs, first...)...)
}

func TestNew_RoutesBipartiteGraphThroughOneJunction(t *testing.T) {
	l := New(buildBipartiteGraph(t, 20), Options{})
	checkGeometry(t, l)
	if len(l.Edges) != 40 || len(collectEdgePairs(l)) != 400 {
		t.Errorf("%d edges join %d pairs", len(l.Edges), len(collectEdgePairs(l)))
	}
}

func TestWriteSVG_EscapesText(t *testing.T) {
	const markup = `"><script>&'`
	l := New(buildGraph(t, markup+"."+markup, strings.Repeat("界", 99)+" < "+markup+"."+markup), Options{})
	l.Title = markup
	for _, standalone := range []bool{false, true} {
		var out strings.Builder
		decorate := func(string) Decoration { return Decoration{Link: "/" + markup, State: markup, Caption: markup} }
		if err := l.WriteSVG(&out, SVGOptions{standalone, decorate}); err != nil {
			t.Fatal(err)
		}
		counts := map[string]int{}
		for decoder := xml.NewDecoder(strings.NewReader(out.String())); ; {
			token, err := decoder.Token()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatal(err)
			}
			if element, ok := token.(xml.StartElement); ok {
				counts[element.Name.Local]++
				for _, attribute := range element.Attr {
					counts[attribute.Name.Local]++
					counts[attribute.Name.Local+"="+attribute.Value]++
				}
			}
		}
		if counts["script"] > 0 || (counts["style"] > 0) != standalone || counts["href=/"+markup] != 3 || counts["data-id="+markup] != 1 ||
			!strings.Contains(out.String(), "界…界") || strings.Contains(out.String(), "%!") {
			t.Errorf("actual %s", &out)
		}
	}
}

func BenchmarkLayout(b *testing.B) {
	for name, graph := range map[string]*ir.Graph{
		"near/1000": generateGraph(b, 1, 1000, 20, ""), "far/1000": generateGraph(b, 1, 1000, 1000, ""), "groups/1000": generateGraph(b, 1, 1000, 50, "", "g.", "g.h.", "k."),
		"deep/1000": generateGraph(b, 1, 1000, 2, ""), "lists/1000": buildBipartiteGraph(b, 1000), "near/100000": generateGraph(b, 1, 100_000, 20, ""), "far/100000": generateGraph(b, 1, 100_000, 100_000, ""),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_ = New(graph, Options{}).WriteSVG(io.Discard, SVGOptions{})
			}
		})
	}
}
