package request

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
	"github.com/volume-ledger/volume-ledger/pkg/topology"
)

// zones has the driver in zones a and b, and a node without it in zone c.
func zones(fx *fixture) {
	fx.Driver.Capabilities.Topology = true
	for _, name := range []string{"a1", "b1", "b2"} {
		fx.addNode(name, pairs{"zone": name[:1], "rack": "r"}, "zone")
	}
	fx.cached = append(fx.cached, node("c1", pairs{"zone": "c"}), node("bare", nil))
}

// racked adds a node that registers a second key.
func racked(fx *fixture) { fx.addNode("d1", pairs{"zone": "d", "rack": "1"}, "zone", "rack") }

// renamed adds a node on which a newer driver registers another key.
func renamed(fx *fixture) { fx.addNode("e1", pairs{"area": "e"}, "area") }

func selected(node string) func(*fixture) {
	return func(fx *fixture) { fx.claim.Annotations[scope.SelectedNodeAnnotation] = node }
}

func strict(fx *fixture) { fx.StrictTopology = true }

func perNode(fx *fixture) { fx.Node, fx.Driver.NodeSegment = "n", pairs{"zone": "z", "rack": "r"} }

// allowed adds terms written like "zone=a|b,rack=r".
func allowed(terms ...string) func(*fixture) {
	return func(fx *fixture) {
		for _, text := range terms {
			var t corev1.TopologySelectorTerm
			for expression := range strings.SplitSeq(text, ",") {
				key, values, _ := strings.Cut(expression, "=")
				t.MatchLabelExpressions = append(t.MatchLabelExpressions, corev1.TopologySelectorLabelRequirement{Key: key, Values: strings.Split(values, "|")})
			}
			fx.class.AllowedTopologies = append(fx.class.AllowedTopologies, t)
		}
	}
}

// summarize writes each segment as its values, in the order of their keys.
func summarize(topologies []*csi.Topology) string {
	var words []string
	for _, topology := range topologies {
		word := ""
		for _, key := range slices.Sorted(maps.Keys(topology.GetSegments())) {
			word += topology.GetSegments()[key]
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

type changes = []func(*fixture)

func TestTopology(t *testing.T) {
	for name, test := range map[string]struct {
		given                     changes
		requisite, preferred, err string
	}{
		"strict":            {changes{selected("b1"), strict, allowed("zone=a|b")}, "b", "b", ""},
		"strict, outside":   {changes{selected("b1"), strict, allowed("zone=a")}, "", "", "outside the allowedTopologies"},
		"selected, cluster": {changes{selected("b1")}, "a b c", "b c a", ""},
		"selected, allowed": {changes{selected("b1"), allowed("zone=x|b", "zone=a|b")}, "a b x", "b x a", ""},
		"selected, outside": {changes{selected("b1"), allowed("zone=b,rack=r")}, "", "", "outside the allowedTopologies"},
		"alpha annotation":  {changes{func(fx *fixture) { fx.claim.Annotations[scope.AlphaSelectedNodeAnnotation] = "a1" }}, "a b c", "a b c", ""},
		"allowed":           {changes{allowed("zone=b|a,rack=2|1", "zone=z")}, "z 1a 1b 2a 2b", "1a 1b 2a 2b z", ""},
		"immediate":         {nil, "a b c", "b c a", ""},
		"immediate off":     {changes{func(fx *fixture) { fx.ImmediateTopology = false }}, "", "", ""},
		"gate off":          {changes{selected("gone"), func(fx *fixture) { fx.Topology = false }}, "", "", ""},
		"no nodes":          {changes{func(fx *fixture) { fx.cached = nil }}, "", "", "no node has a topology"},
		"stale keys":        {changes{func(fx *fixture) { fx.cached = append(fx.cached, csiNode("0", "old")) }}, "a b c", "b c a", ""},
		"no keys":           {changes{selected("x"), func(fx *fixture) { fx.addNode("x", nil) }}, "", "", "no topology keys"},
		"no label":          {changes{selected("x"), func(fx *fixture) { fx.addNode("x", nil, "zone") }}, "", "", "lacks a label"},
		"cache lags": {changes{selected("x"), func(fx *fixture) { fx.live = []client.Object{node("x", pairs{"zone": "x"}), csiNode("x", "zone")} }},
			"a b c x", "x a b c", ""},
		"one more key":          {changes{racked}, "a b c 1d", "c 1d a b", ""},
		"one more key, on it":   {changes{racked, selected("d1")}, "a b 1d", "1d a b", ""},
		"one more key, off it":  {changes{racked, selected("b1")}, "a b c 1d", "b c 1d a", ""},
		"one more key, wider":   {changes{racked, selected("d1"), func(fx *fixture) { fx.addNode("d2", pairs{"zone": "d"}, "zone") }}, "a b d 1d", "1d a b d", ""},
		"one more key, allowed": {changes{racked, selected("d1"), allowed("zone=a|d")}, "a d", "d a", ""},
		"one more key, strict":  {changes{racked, selected("d1"), strict}, "1d", "1d", ""},
		"renamed key":           {changes{renamed}, "e a b c", "b c e a", ""},
		"renamed key, on it":    {changes{renamed, selected("e1")}, "e a b", "e a b", ""},
		"renamed key, off it":   {changes{renamed, selected("a1")}, "e a b c", "a b c e", ""},
		"label not set yet":     {changes{func(fx *fixture) { fx.addNode("d1", pairs{"zone": "d"}, "zone", "rack") }}, "a b c d", "c d a b", ""},
		"per node":              {changes{perNode, selected("n")}, "rz", "rz", ""},
		"per node, elsewhere":   {changes{perNode, selected("a1")}, "", "", "this is n"},
		"too many combinations": {changes{allowed(manyKeys(70))}, "", "", "limit is 1 MiB"},
		"oversized":             {changes{allowed(manyKeys(14))}, "", "", "bytes, and an intent's limit is 1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			spec, err := newFixture(append(changes{zones}, test.given...)...).build(t)
			if fails(t, err, test.err); err == nil {
				got := must(createRequest(stored(t, spec), nil))(t).GetAccessibilityRequirements()
				same(t, got == nil, test.requisite == "")
				same(t, summarize(got.GetRequisite()), test.requisite)
				same(t, summarize(got.GetPreferred()), test.preferred)
			}
		})
	}
}

// manyKeys is a term with two values for each of its keys.
func manyKeys(keys int) string {
	var expressions []string
	for i := range keys {
		expressions = append(expressions, fmt.Sprintf("k%d=left|right", i))
	}
	return strings.Join(expressions, ",")
}

func TestMissingNode(t *testing.T) {
	answers := func(err error) func(*fixture) {
		return func(fx *fixture) {
			fx.faults.Get = func(context.Context, client.WithWatch, client.ObjectKey, client.Object, ...client.GetOption) error {
				return err
			}
		}
	}
	down := errors.New("the API server is down")
	for _, test := range []struct {
		given func(*fixture)
		want  error
	}{
		{func(*fixture) {}, ErrReschedule},
		{answers(apierrors.NewForbidden(corev1.Resource("csinodes"), "x", down)), ErrReschedule},
		{answers(down), down},
		{func(fx *fixture) { fx.cached = append(fx.cached, csiNode("x", "zone")) }, ErrNodeGone},
	} {
		if _, err := newFixture(zones, selected("x"), test.given).build(t); !errors.Is(err, test.want) {
			t.Errorf("got %v, want %v", err, test.want)
		}
	}
}

func TestSpread(t *testing.T) {
	const web, count = 1181096325, 1<<31 - 1
	for name, want := range map[string]int{"web": web, "web-0": web, "data-web-1": web + 1, "a-b-web-7": web + 7, "web-4294967295": web - 1} {
		same(t, spread(name, count), want)
	}
	same(t, spread("web-4294967296", count) == web, false)
}

func TestCapacityRequest(t *testing.T) {
	fx := newFixture(zones, perNode, allowed("zone=a|z"), parameters(pairs{"type": "ssd", fsTypeParameter: "xfs"}))
	got, bytes, err := (&Builder{Settings: fx.Settings}).capacityRequest(t.Context(), fx.claim, fx.class)
	fails(t, err, "")
	same(t, bytes, gibibyte)
	same(t, got, &csi.GetCapacityRequest{
		VolumeCapabilities: mounts("xfs", nil, csi.VolumeCapability_AccessMode_SINGLE_NODE_WRITER),
		Parameters:         pairs{"type": "ssd"},
		AccessibleTopology: &csi.Topology{Segments: pairs{"zone": "z"}},
	})
	same(t, fx.AllowsThisNode(fx.class), true)
	same(t, fx.AllowsThisNode(newFixture(allowed("zone=z,rack=other")).class), false)
}

func TestFiveThousandNodesFit(t *testing.T) {
	keys := []string{"topology.example.com/node", corev1.LabelTopologyRegion, corev1.LabelTopologyZone}
	fx := newFixture(func(fx *fixture) { fx.Driver.Capabilities.Topology = true })
	builder := fx.builder()
	var nodes corev1.NodeList
	for i := range 5000 {
		nodes.Items = append(nodes.Items, *node("", pairs{keys[0]: fmt.Sprintf("%063d", i), keys[1]: strings.Repeat("r", 63), keys[2]: strings.Repeat("z", 63)}))
	}
	builder.Cache = nodeLister{nodes: nodes, csiNodes: storagev1.CSINodeList{Items: []storagev1.CSINode{*csiNode("any", keys...)}}}
	spec := must(builder.Build(t.Context(), fx.claim, fx.class))(t)
	same(t, len(must(createRequest(stored(t, spec), nil))(t).GetAccessibilityRequirements().GetPreferred()), 5000)
	t.Logf("three keys with values of 63 characters take %d bytes", len(must(json.Marshal(spec))(t)))
}

// Allocations stand in for time: each try of a set of keys on a node makes one.
func TestWorkGrowsNoFasterThanTheNodes(t *testing.T) {
	for name, keysOf := range map[string]func(node string) []string{
		"same keys":           func(string) []string { return []string{"host"} },
		"keys of its own":     func(node string) []string { return []string{"host", node} },
		"keys without labels": func(node string) []string { return []string{"a" + node} },
	} {
		work := func(count int) float64 {
			fx := newFixture(func(fx *fixture) { fx.Driver.Capabilities.Topology = true })
			lister := nodeLister{csiNodes: storagev1.CSINodeList{Items: []storagev1.CSINode{*csiNode("z", "zone")}}}
			lister.nodes.Items = append(lister.nodes.Items, *node("z", pairs{"zone": "z"}))
			for i := range count {
				host := fmt.Sprint("n", i)
				lister.nodes.Items = append(lister.nodes.Items, *node(host, pairs{"host": host, host: "yes"}))
				lister.csiNodes.Items = append(lister.csiNodes.Items, *csiNode(host, keysOf(host)...))
			}
			builder := &Builder{Settings: fx.Settings, Cache: lister}
			return testing.AllocsPerRun(1, func() { must(builder.Build(t.Context(), fx.claim, fx.class))(t) })
		}
		if few, many := work(200), work(2000); many > 11*few {
			t.Errorf("%s: %.0f allocations for 200 nodes, and %.0f for 2,000", name, few, many)
		}
	}
}

// nodeLister replaces the fake client, which is too slow for thousands of nodes.
type nodeLister struct {
	client.Reader
	nodes    corev1.NodeList
	csiNodes storagev1.CSINodeList
}

func (l nodeLister) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	switch list := list.(type) {
	case *corev1.NodeList:
		*list = l.nodes
	case *storagev1.CSINodeList:
		*list = l.csiNodes
	}
	return nil
}

func TestRequestSurvivesStorage(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		fails(t, seed.Set("1"), "")
	}
	rapid.Check(t, func(t *rapid.T) {
		fx := newFixture(parameters(rapid.MapOf(rapid.StringMatching(`x[a-z]{0,3}`), rapid.String()).Draw(t, "parameters")))
		fx.Driver.Capabilities.Topology, fx.ImmediateTopology = true, false
		fx.claim.Name = rapid.StringMatching(`[a-z]{1,3}(-[0-9]{1,11})?`).Draw(t, "claim")
		fx.claim.Spec.Resources.Requests = storage(fmt.Sprint(rapid.Int64Min(1).Draw(t, "bytes")))
		fx.claim.Spec.AccessModes = rapid.SliceOfN(rapid.SampledFrom(modes{corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteMany}), 1, 4).Draw(t, "modes")
		fx.class.MountOptions = rapid.SliceOf(rapid.String()).Draw(t, "options")
		if rapid.Bool().Draw(t, "block") {
			block(fx)
		}
		allowed(rapid.SliceOfN(rapid.StringMatching(`[ab]=[xyz]?(\|[xyz]){0,2}(,[cd]=[xyz](\|[xyz]){0,2})?`), 0, 5).Draw(t, "terms")...)(fx)

		spec := must((&Builder{Settings: fx.Settings}).Build(t.Context(), fx.claim, fx.class))(t)
		sent := must(createRequest(stored(t, spec), nil))(t)
		same(t, sent, must(createRequest(spec, nil))(t))
		same(t, sent.GetParameters(), fx.class.Parameters)
		same(t, Fingerprint(stored(t, spec)), Fingerprint(spec))
		same(t, Compare(stored(t, spec), spec), DriftNone)

		var order []*csi.Topology
		for _, s := range must(requisiteOf(fx.class, func() ([]topology.Segment, error) { return nil, nil }))(t) {
			order = append(order, &csi.Topology{Segments: s.Labels()})
		}
		same(t, sent.GetAccessibilityRequirements().GetRequisite(), order)
		for i, preferred := range sent.GetAccessibilityRequirements().GetPreferred() {
			same(t, preferred, order[(i+spread(fx.claim.Name, len(order)))%len(order)])
		}
	})
}

// FuzzStoredTopology checks that whatever is stored is either refused or sent in full.
func FuzzStoredTopology(f *testing.F) {
	f.Add(`{"requisite":[{"keys":["a"],"values":[["1"],["2"]]},{"keys":["a","b"],"values":[["1",""]]}],"firstPreferred":2}`)
	f.Add(`{"requisite":[{"keys":["a","a"],"values":[["1","2"]]}]}`)
	f.Add(`{"requisite":[{"keys":["a","b"],"values":[["1"]]}]}`)
	f.Add(`{"requisite":[{"keys":["a"],"values":[["1"]]}],"firstPreferred":-1}`)
	f.Fuzz(func(t *testing.T, text string) {
		var parsed v1alpha1.Topology
		if json.Unmarshal([]byte(text), &parsed) != nil {
			return
		}
		sent, err := unpackTopology(&parsed)
		if err != nil {
			return
		}
		rest := sent.GetRequisite()
		for _, run := range parsed.Requisite {
			for _, row := range run.Values {
				s, _ := topology.SegmentOf(rest[0].GetSegments(), run.Keys)
				same(t, s.Values, row)
				rest = rest[1:]
			}
		}
		same(t, len(rest), 0)
		same(t, len(sent.GetPreferred()), len(sent.GetRequisite()))
		same(t, sent.GetPreferred()[0].GetSegments(), sent.GetRequisite()[parsed.FirstPreferred].GetSegments())
	})
}
