package cluster

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
)

// commonSizes is ample for the round sizes that most claims ask for.
const commonSizes = 256

// interner keeps one copy of the maps that are alike in most of a driver's objects.
// A map takes room for eight entries, so these would be a fifth of the caches.
type interner struct {
	intentLabels, volumeAnnotations map[string]string
	capacities                      *lru.Cache
}

func newInterner(driver string) *interner {
	return &interner{
		intentLabels: v1alpha1.Labels(driver),
		volumeAnnotations: map[string]string{
			pvspec.ProvisionedByAnnotation: driver, pvspec.DeletionSecretStem + "-name": "", pvspec.DeletionSecretStem + "-namespace": "",
		},
		capacities: lru.New(commonSizes),
	}
}

func (c *interner) shareIntent(intent *v1alpha1.VolumeProvisioningIntent) {
	if maps.Equal(intent.Labels, c.intentLabels) {
		intent.Labels = c.intentLabels
	}
}

func (c *interner) shareVolume(pv *corev1.PersistentVolume) {
	if maps.Equal(pv.Annotations, c.volumeAnnotations) {
		pv.Annotations = c.volumeAnnotations
	}
	size, ok := pv.Spec.Capacity[corev1.ResourceStorage]
	if !ok || len(pv.Spec.Capacity) > 1 {
		return
	}
	key := size.String()
	if capacity, ok := c.capacities.Get(key); ok {
		pv.Spec.Capacity = capacity.(corev1.ResourceList)
	} else {
		c.capacities.Add(key, pv.Spec.Capacity)
	}
}
