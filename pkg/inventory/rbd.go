package inventory

import (
	"cmp"
	"path"
	"regexp"

	corev1 "k8s.io/api/core/v1"
)

var rbd = backend{
	name:    "Ceph RBD",
	drivers: []string{"rbd.csi.ceph.com"},
	command: "rbd ls --long --format json POOL", placeholder: "POOL", scope: rbdPoolOf,

	signature: []string{"image"},
	required:  []string{"image", "size"},
	undated:   true,
	read:      readRBD,
}

// claimImage leaves out csi-snap-UUID and csi-vol-UUID-temp. They back snapshots and clones, and never have a PV.
var claimImage = regexp.MustCompile(`^(csi-vol|kubernetes-dynamic-pvc)-[0-9a-f-]{36}$`)

func readRBD(o object) (*disk, error) {
	var v struct {
		Image string `json:"image"`
		Size  size   `json:"size"`
		Lock  string `json:"lock_type"`
	}
	if err := o.decode(&v); err != nil || o.has("snapshot") || v.Size == 0 {
		return nil, err
	}
	d := &disk{id: v.Image, bytes: int64(v.Size), origin: origin{madeForClaim: claimImage.MatchString(v.Image)}}
	// An image with no lock may still be mapped, so its state stays unknown.
	if v.Lock != "" {
		d.attached = new(true)
	}
	return d, nil
}

func rbdPoolOf(pv *corev1.PersistentVolume, _ string) string {
	if source := pv.Spec.RBD; source != nil {
		return cmp.Or(source.RBDPool, "rbd")
	}
	attributes := pv.Spec.CSI.VolumeAttributes
	return path.Join(attributes["pool"], attributes["radosNamespace"])
}
