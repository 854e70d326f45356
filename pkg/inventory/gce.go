package inventory

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/csi-translation-lib/plugins"
)

var gce = backend{
	name:    "GCE PD",
	drivers: []string{plugins.GCEPDDriverName},
	command: "gcloud compute disks list --project PROJECT --format json", placeholder: "PROJECT",
	scope: func(_ *corev1.PersistentVolume, handle string) string {
		return strings.TrimPrefix(segmentAfter(handle, "projects"), plugins.UnspecifiedValue)
	},

	signature: []string{"sizeGb", "selfLink"},
	required:  []string{"selfLink", "sizeGb", "creationTimestamp"},
	omitted:   "users", incidental: []string{"kind", "labelFingerprint", "physicalBlockSizeBytes"},
	read: readGCE,

	typeParameters: []string{"type"},
	billedBytes: func(v *Volume) int64 {
		if segmentAfter(v.ID, "regions") != "" {
			return addBytes(v.Bytes, v.Bytes) // It has a replica in a second zone.
		}
		return v.Bytes
	},
}

var gceHandle = regexp.MustCompile(`projects/[^/]+/(?:zones|regions)/([^/]+)/disks/([^/]+)$`)

func readGCE(o object) (*disk, error) {
	var v struct {
		SelfLink    string            `json:"selfLink"`
		Size        size              `json:"sizeGb"`
		Type        string            `json:"type"`
		Status      string            `json:"status"`
		Description string            `json:"description"`
		Labels      map[string]string `json:"labels"`
		Users       []string          `json:"users"`
		Created     time.Time         `json:"creationTimestamp"`
		LastDetach  time.Time         `json:"lastDetachTimestamp"`
	}
	if err := o.decode(&v); err != nil || v.Status == "DELETING" {
		return nil, err
	}
	handle := gceHandle.FindStringSubmatch(v.SelfLink)
	if handle == nil {
		return nil, fmt.Errorf("the selfLink %.200q is not that of a disk", v.SelfLink)
	}
	d := &disk{id: handle[0], bytes: v.Size.gibibytes(), location: handle[1], created: v.Created, attached: new(len(v.Users) > 0), detachedAt: v.LastDetach}
	_, d.diskType = path.Split(v.Type)
	d.creating = v.Status == "CREATING" || v.Status == "RESTORING"

	var tags map[string]string
	_ = json.Unmarshal([]byte(v.Description), &tags) // A description that is not JSON has no tags.
	d.origin = originIn(handle[2], tags, createdFor)
	d.madeForClaim = d.madeForClaim || tags["storage.gke.io/created-by"] != "" || strings.HasSuffix(v.Description, "created by GCE-PD CSI Driver")

	// The label goog-gke-volume is of no use here, because boot disks have it too.
	if _, ofNode := v.Labels["goog-gke-node"]; ofNode {
		d.purpose = bootDisk
	} else if o.has("asyncPrimaryDisk") {
		d.purpose = "a replica of another disk"
	}
	d.clusters = []string{v.Labels["cluster-id-gke-io"]}
	if name := v.Labels["goog-k8s-cluster-name"]; name != "" {
		d.clusters = append(d.clusters, path.Join(v.Labels["goog-k8s-cluster-location"], name))
	}
	return d, nil
}
