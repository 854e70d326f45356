package request

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/container-storage-interface/spec/lib/go/csi"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// segment is a topology segment: ascending keys, which segments share, and a
// value for each.
type segment struct{ keys, values []string }

// segmentOf picks the keys out of a node's labels. It fails if one is missing.
func segmentOf(labels map[string]string, keys []string) (segment, bool) {
	values := make([]string, len(keys))
	for i, key := range keys {
		value, ok := labels[key]
		if !ok {
			return segment{}, false
		}
		values[i] = value
	}
	return segment{keys, values}, true
}

func (s segment) labels() map[string]string {
	labels := make(map[string]string, len(s.keys))
	for i, key := range s.keys {
		labels[key] = s.values[i]
	}
	return labels
}

// contains reports whether a node with these labels is in the segment.
func (s segment) contains(labels map[string]string) bool {
	own, ok := segmentOf(labels, s.keys)
	return ok && slices.Equal(own.values, s.values)
}

// compareSegments is external-provisioner's order. Drivers go by the first
// preferred segment, so another order would move volumes to other zones.
func compareSegments(a, b segment) int {
	if len(a.keys) != len(b.keys) {
		return cmp.Compare(len(a.keys), len(b.keys))
	}
	for i := range a.keys {
		if order := cmp.Or(strings.Compare(a.keys[i], b.keys[i]), strings.Compare(a.values[i], b.values[i])); order != 0 {
			return order
		}
	}
	return 0
}

// term selects the nodes that have, for each key, one of its values.
type term map[string][]string

func (t term) require(key string, values []string) {
	if earlier, ok := t[key]; ok {
		values = slices.DeleteFunc(slices.Clone(values), func(value string) bool { return !slices.Contains(earlier, value) })
	}
	t[key] = values
}

func (t term) selects(labels map[string]string) bool {
	for key, values := range t {
		if value, ok := labels[key]; !ok || !slices.Contains(values, value) {
			return false
		}
	}
	return true
}

// allowedTerms returns the class's allowed topologies, less the empty ones.
func allowedTerms(class *storagev1.StorageClass) []term {
	var terms []term
	for _, allowed := range class.AllowedTopologies {
		t := term{}
		for _, expression := range allowed.MatchLabelExpressions {
			t.require(expression.Key, expression.Values)
		}
		if len(t) > 0 {
			terms = append(terms, t)
		}
	}
	return terms
}

// admits reports whether any of the terms selects the labels, or there are none.
func admits(terms []term, labels map[string]string) bool {
	return len(terms) == 0 || slices.ContainsFunc(terms, func(t term) bool { return t.selects(labels) })
}

// expand lists every combination of each term's values. A few short lists
// multiply to billions, so it first counts, and fails if the segments would
// hold more than limit values in all.
func expand(terms []term, limit int) ([]segment, bool) {
	var segments []segment
	for _, t := range terms {
		size := len(t)
		for _, values := range t {
			size = min(size*len(values), limit+1)
		}
		if limit -= size; limit < 0 {
			return nil, false
		}
		if size == 0 {
			continue
		}
		keys := slices.Sorted(maps.Keys(t))
		for combination := range size / len(keys) {
			row := make([]string, len(keys))
			for i, key := range slices.Backward(keys) {
				row[i] = t[key][combination%len(t[key])]
				combination /= len(t[key])
			}
			segments = append(segments, segment{keys, row})
		}
	}
	return segments, true
}

// packTopology returns the stored form of a requirement.
func packTopology(requisite []segment, firstPreferred int) *v1alpha1.Topology {
	var runs []v1alpha1.SegmentRun
	for _, s := range requisite {
		if len(runs) == 0 || !slices.Equal(runs[len(runs)-1].Keys, s.keys) {
			runs = append(runs, v1alpha1.SegmentRun{Keys: s.keys})
		}
		last := &runs[len(runs)-1]
		last.Values = append(last.Values, s.values)
	}
	return &v1alpha1.Topology{Requisite: runs, FirstPreferred: int32(firstPreferred)}
}

// unpackTopology returns a stored requirement as it is sent. The schema cannot
// tie rows to keys, so nothing about the stored form is taken on trust.
func unpackTopology(stored *v1alpha1.Topology) (*csi.TopologyRequirement, error) {
	if stored == nil {
		return nil, nil
	}
	var requisite []*csi.Topology
	for _, run := range stored.Requisite {
		if len(run.Keys) == 0 || !slices.Equal(run.Keys, sortedSet(run.Keys)) {
			return nil, errors.New("a run's keys are missing, repeated or out of order")
		}
		for _, row := range run.Values {
			if len(row) != len(run.Keys) {
				return nil, fmt.Errorf("segment %d has %d values for %d keys", len(requisite), len(row), len(run.Keys))
			}
			requisite = append(requisite, &csi.Topology{Segments: segment{run.Keys, row}.labels()})
		}
	}
	first := int(stored.FirstPreferred)
	if first < 0 || first >= len(requisite) {
		return nil, fmt.Errorf("firstPreferred is %d, but there are %d segments", first, len(requisite))
	}
	return &csi.TopologyRequirement{Requisite: requisite, Preferred: slices.Concat(requisite[first:], requisite[:first])}, nil
}

func sortedSet(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
