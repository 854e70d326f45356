package pvspec

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// Restored returns the PersistentVolume that an order to restore asks for. It is
// always reserved, so that no other claim can take the data.
func Restored(intent *v1alpha1.VolumeProvisioningIntent, identity string) (*corev1.PersistentVolume, error) {
	spec := intent.Spec.DeepCopy()
	order := ptr.Deref(spec.Order, v1alpha1.Order{})
	restore := ptr.Deref(order.Restore, v1alpha1.Restore{})
	spec.ReclaimPolicy, spec.Size = corev1.PersistentVolumeReclaimRetain, ptr.Deref(restore.Size, spec.Size)

	last := Last(spec)
	last.Claim = ReservedFor(intent)
	last.StorageClassName = cmp.Or(restore.StorageClassName, last.StorageClassName)
	last.SecretRef = cmp.Or(order.SecretRef, last.SecretRef)
	last.Template = override(cmp.Or(last.Template, &v1alpha1.Template{}), restore)
	switch {
	case spec.VolumeHandle == "":
		return nil, errors.New("the volume's handle is unknown; find it on the backend and give it in the order")
	case spec.Size.Sign() <= 0:
		return nil, errors.New("the volume's size is unknown; give it in the order")
	case last.Template.VolumeMode == "":
		return nil, errors.New("the volume mode is unknown, and a wrong guess could format the volume; give Filesystem or Block in the order")
	}
	pv := csiVolume(intent.Name, spec, last, identity)
	if plugin := last.Template.InTreePlugin; plugin != "" {
		// The in-tree form can lose parts of a handle. The CSI form serves any claim as well.
		if inTree, err := inTreeForm(pv, plugin); err == nil && volumeid.Of(inTree).Handle == spec.VolumeHandle {
			return inTree, nil
		}
	}
	return pv, nil
}

// ReservedFor returns the claim for which an order to restore reserves the volume.
func ReservedFor(intent *v1alpha1.VolumeProvisioningIntent) *v1alpha1.ClaimReference {
	if order := intent.Spec.Order; order != nil && order.Restore != nil && order.Restore.Claim != nil {
		return order.Restore.Claim
	}
	former := ptr.Deref(Last(&intent.Spec).Claim, v1alpha1.ClaimReference{Namespace: metav1.NamespaceDefault, Name: intent.Name})
	return &v1alpha1.ClaimReference{Namespace: former.Namespace, Name: former.Name}
}

// Reserved returns a copy of a Released PersistentVolume as an order to restore leaves it.
func Reserved(released *corev1.PersistentVolume, intent *v1alpha1.VolumeProvisioningIntent) *corev1.PersistentVolume {
	pv := released.DeepCopy()
	pv.Spec.PersistentVolumeReclaimPolicy, pv.Spec.ClaimRef = corev1.PersistentVolumeReclaimRetain, claimRef(ReservedFor(intent))
	return pv
}

func override(template *v1alpha1.Template, restore v1alpha1.Restore) *v1alpha1.Template {
	template.VolumeMode = cmp.Or(restore.VolumeMode, template.VolumeMode)
	template.FSType = cmp.Or(restore.FSType, template.FSType)
	if template.VolumeMode == corev1.PersistentVolumeBlock {
		template.FSType = ""
	}
	if len(restore.AccessModes) > 0 {
		template.ReadOnly = template.ReadOnly && slices.Equal(restore.AccessModes, template.AccessModes)
		template.AccessModes = restore.AccessModes
	} else if len(template.AccessModes) == 0 {
		template.AccessModes = defaultModes()
	}
	return template
}
