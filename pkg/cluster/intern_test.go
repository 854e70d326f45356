package cluster

import (
	"maps"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
)

func TestSharingKeepsEachVolumesSizeAndOwner(t *testing.T) {
	filter := FilterFor(ours, noticeNone)
	for i := range 4 * commonSizes {
		// Each size comes twice, and there are more of them than are remembered.
		size, owner := strconv.Itoa(1+i/2)+"Mi", []string{ours.Driver, "other.example.com"}[i%2]
		pv := volume("pv", ours.Driver, "handle")
		pv.Annotations = map[string]string{pvspec.ProvisionedByAnnotation: owner}
		pv.Spec.Capacity = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}
		if !filter(&pv) || pv.Spec.Capacity.Storage().String() != size || pv.Annotations[pvspec.ProvisionedByAnnotation] != owner {
			t.Fatalf("a PV of %s made by %s became %+v", size, owner, pv)
		}
	}
}

// An intent is written back from the cache, so a label lost there would be lost for good.
func TestSharingKeepsAnIntentsLabels(t *testing.T) {
	restored := v1alpha1.Labels(ours.Driver)
	restored["velero.io/restore-name"] = "nightly"
	for _, labels := range []map[string]string{v1alpha1.Labels(ours.Driver), restored, nil} {
		intent := &v1alpha1.VolumeProvisioningIntent{ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(labels)}}
		if !FilterFor(ours, noticeNone)(intent) || !maps.Equal(intent.Labels, labels) {
			t.Errorf("the labels %v became %v", labels, intent.Labels)
		}
	}
}
