// Package topology works with the segments of classes, nodes and volumes.
package topology

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Segment is a topology segment: ascending keys, which segments share, and a
// value for each.
type Segment struct{ Keys, Values []string }

// SegmentOf picks the keys out of a node's labels. It fails if one is missing.
func SegmentOf(labels map[string]string, keys []string) (Segment, bool) {
	values := make([]string, len(keys))
	for i, key := range keys {
		value, ok := labels[key]
		if !ok {
			return Segment{}, false
		}
		values[i] = value
	}
	return Segment{keys, values}, true
}

// Labels returns the segment as a map.
func (s Segment) Labels() map[string]string {
	labels := make(map[string]string, len(s.Keys))
	for i, key := range s.Keys {
		labels[key] = s.Values[i]
	}
	return labels
}

// Contains reports whether a node with these labels is in the segment.
func (s Segment) Contains(labels map[string]string) bool {
	own, ok := SegmentOf(labels, s.Keys)
	return ok && slices.Equal(own.Values, s.Values)
}

// Equal reports whether two segments have the same keys and values.
func (s Segment) Equal(other Segment) bool { return Compare(s, other) == 0 }

// Compare is external-provisioner's order. Drivers use the first
// preferred segment, so another order would move volumes to other zones.
func Compare(a, b Segment) int {
	if len(a.Keys) != len(b.Keys) {
		return cmp.Compare(len(a.Keys), len(b.Keys))
	}
	for i := range a.Keys {
		if order := cmp.Or(strings.Compare(a.Keys[i], b.Keys[i]), strings.Compare(a.Values[i], b.Values[i])); order != 0 {
			return order
		}
	}
	return 0
}

// Term selects the nodes that have, for each key, one of its values.
type Term map[string][]string

// Require narrows the term to the nodes that have one of the values.
func (t Term) Require(key string, values []string) {
	if earlier, ok := t[key]; ok {
		allowed := sets.New(earlier...) // A class can list every node.
		values = slices.DeleteFunc(slices.Clone(values), func(value string) bool { return !allowed.Has(value) })
	}
	t[key] = values
}

func (t Term) selects(labels map[string]string) bool {
	for key, values := range t {
		if value, ok := labels[key]; !ok || !slices.Contains(values, value) {
			return false
		}
	}
	return true
}

// Allows reports whether any of the terms selects the labels, or there are none.
func Allows(terms []Term, labels map[string]string) bool {
	return len(terms) == 0 || slices.ContainsFunc(terms, func(t Term) bool { return t.selects(labels) })
}

// Expand lists every combination of each term's values. A few short lists
// multiply to billions, so it first counts, and fails if the segments would
// have more than limit values in all.
func Expand(terms []Term, limit int) ([]Segment, bool) {
	var segments []Segment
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
			segments = append(segments, Segment{keys, row})
		}
	}
	return segments, true
}
