package request

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/csi-translation-lib/plugins"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// VolumeID identifies a backend volume. Compare two with Same: the drivers that
// replace in-tree plugins have more than one spelling for a volume.
type VolumeID struct {
	Driver, Handle string
	// InTree means that the handle has been through a form that loses parts of it.
	InTree bool
}

// IDOf returns the ID of a PersistentVolume's volume. It is empty for one that has no CSI driver.
func IDOf(pv *corev1.PersistentVolume) VolumeID {
	driver, handle := Handle(pv)
	return VolumeID{Driver: driver, Handle: handle, InTree: pv.Spec.CSI == nil}
}

// IDFor returns the ID that an intent has, or would have, with a handle.
func IDFor(spec *v1alpha1.IntentSpec, handle string) VolumeID {
	return VolumeID{Driver: spec.Driver, Handle: handle, InTree: spec.Template != nil && spec.Template.InTreePlugin != ""}
}

// Key is the HandleKey, for indexes.
func (id VolumeID) Key() string { return HandleKey(id.Driver, id.Handle) }

// Same reports whether two IDs may name one volume. It says no only when they
// differ in a part that both are sure of.
func (id VolumeID) Same(other VolumeID) bool {
	if id.Handle == "" || id.Driver != other.Driver || id.Key() != other.Key() {
		return false
	}
	if id.InTree || other.InTree {
		return true
	}
	ours, theirs := id.place(), other.place()
	for i := range min(len(ours), len(theirs)) {
		if known(ours[i]) && known(theirs[i]) && !strings.EqualFold(ours[i], theirs[i]) {
			return false
		}
	}
	return true
}

// place returns the parts that HandleKey leaves out and that tell volumes apart.
// A GCE project is not one, since it can be given by name or by number.
func (id VolumeID) place() []string {
	switch id.Driver {
	case plugins.GCEPDDriverName:
		if parts := strings.Split(id.Handle, "/"); len(parts) >= 6 {
			return parts[3:4] // The zone or region.
		}
	case plugins.AzureFileDriverName:
		if parts := strings.Split(id.Handle, "#"); len(parts) >= 3 {
			return parts[1:2] // The storage account.
		}
	}
	return nil
}

func known(part string) bool { return part != "" && part != plugins.UnspecifiedValue }

// HandleKey is equal for any two handles of a driver that may name one volume.
// It can also be equal for two volumes, which VolumeID.Same tells apart. Never
// send it to a driver.
func HandleKey(driver, handle string) string {
	switch driver {
	case plugins.GCEPDDriverName:
		// projects/P/zones/Z/disks/NAME. An in-tree volume has no project, and may have no zone.
		if parts := strings.Split(handle, "/"); len(parts) >= 6 && parts[5] != "" {
			return parts[5]
		}
	case plugins.AzureDiskDriverName:
		return strings.ToLower(handle)
	case plugins.AzureFileDriverName:
		// GROUP#ACCOUNT#SHARE#... An in-tree volume is sure to keep only the share.
		if parts := strings.Split(handle, "#"); len(parts) >= 3 && parts[2] != "" {
			return strings.ToLower(parts[2])
		}
	case plugins.AWSEBSDriverName:
		if id, err := plugins.KubernetesVolumeIDToEBSVolumeID(handle); err == nil {
			return id
		}
	}
	return handle
}
