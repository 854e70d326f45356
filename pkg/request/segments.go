package request

import (
	"errors"
	"fmt"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/topology"
)

// allowedTerms returns the class's allowed topologies, without the empty ones.
func allowedTerms(class *storagev1.StorageClass) []topology.Term {
	var terms []topology.Term
	for _, allowed := range class.AllowedTopologies {
		t := topology.Term{}
		for _, expression := range allowed.MatchLabelExpressions {
			t.Require(expression.Key, expression.Values)
		}
		if len(t) > 0 {
			terms = append(terms, t)
		}
	}
	return terms
}

// packTopology returns the stored form of a requirement.
func packTopology(requisite []topology.Segment, firstPreferred int) *v1alpha1.Topology {
	var runs []v1alpha1.SegmentRun
	for _, s := range requisite {
		if len(runs) == 0 || !slices.Equal(runs[len(runs)-1].Keys, s.Keys) {
			runs = append(runs, v1alpha1.SegmentRun{Keys: s.Keys})
		}
		last := &runs[len(runs)-1]
		last.Values = append(last.Values, s.Values)
	}
	return &v1alpha1.Topology{Requisite: runs, FirstPreferred: int32(firstPreferred)}
}

// unpackTopology returns a stored requirement as it is sent. The CRD's schema
// cannot check that rows match their keys, so everything is checked here.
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
			requisite = append(requisite, &csi.Topology{Segments: topology.Segment{Keys: run.Keys, Values: row}.Labels()})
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
