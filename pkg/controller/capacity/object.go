package capacity

import (
	"fmt"
	"hash/fnv"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/pkg/driver"
)

// The labels are exactly csi-provisioner's, so each program adopts the other's objects.
const (
	driverLabel    = "csi.storage.k8s.io/drivername"
	managedByLabel = "csi.storage.k8s.io/managed-by"
	managerName    = "external-provisioner"
)

func objectLabels(driver, node string) labels.Set {
	return labels.Set{driverLabel: driver, managedByLabel: managedBy(node)}
}

// managedBy tells the sidecars of different nodes apart, within a label's length.
func managedBy(node string) string {
	if node == "" {
		return managerName
	}
	full := managerName + "-" + node
	if len(full) <= validation.DNS1035LabelMaxLength {
		return full
	}
	tail := "-" + shortHash(managerName) + "-" + node
	if room := validation.DNS1035LabelMaxLength - len(tail); room > 0 {
		return managerName[:room] + tail
	}
	return managerName + "-" + shortHash(full)
}

func shortHash(s string) string {
	hash := fnv.New32a()
	hash.Write([]byte(s))
	return fmt.Sprintf("%08x", hash.Sum32())
}

const targetIndex = "target"

func indexByTarget(object any) ([]string, error) {
	return []string{string(targetOf(object.(*storagev1.CSIStorageCapacity)))}, nil
}

// targetOf gives an object whose selector we would not write a target that no goal has.
func targetOf(object *storagev1.CSIStorageCapacity) target {
	if object.NodeTopology == nil || len(object.NodeTopology.MatchExpressions) > 0 {
		return "malformed"
	}
	return newTarget(object.StorageClassName, object.NodeTopology.MatchLabels)
}

// updatedCopy returns a copy with the driver's figures and the owner. Either may be nil.
func updatedCopy(object *storagev1.CSIStorageCapacity, capacity *driver.Capacity, owner *metav1.OwnerReference) *storagev1.CSIStorageCapacity {
	object = object.DeepCopy()
	if capacity != nil {
		object.Capacity, object.MaximumVolumeSize = quantity(capacity.AvailableBytes), nil
		if capacity.MaxVolumeBytes != nil {
			object.MaximumVolumeSize = quantity(*capacity.MaxVolumeBytes)
		}
	}
	if owner != nil && !slices.ContainsFunc(object.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == owner.UID }) {
		// An object can have one controller, and the previous pod or ReplicaSet is being replaced.
		others := slices.DeleteFunc(object.OwnerReferences, func(o metav1.OwnerReference) bool { return ptr.Deref(o.Controller, false) })
		object.OwnerReferences = append(others, *owner)
	}
	return object
}

// quantity reads an overcommitted pool's negative figure as zero, which the API server accepts.
func quantity(bytes int64) *resource.Quantity {
	return resource.NewQuantity(max(bytes, 0), resource.BinarySI)
}
