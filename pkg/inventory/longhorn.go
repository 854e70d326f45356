package inventory

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

var longhorn = backend{
	name:    "Longhorn",
	drivers: []string{"driver.longhorn.io", "io.rancher.longhorn"},
	command: "kubectl get volumes.longhorn.io --all-namespaces --output json",

	signature: []string{"spec"},
	required:  []string{"metadata", "spec", "status"},
	read:      readLonghorn,
}

func readLonghorn(o object) (*disk, error) {
	// Longhorn's engines and replicas have its volumes' labels, and any custom resource has a spec.
	if kind := o.kind(); kind != "Volume" && kind != "" || !strings.Contains(string(o.fields["apiVersion"]), "longhorn.io/") && o.has("apiVersion") {
		return nil, fmt.Errorf("it is a %.64s, not a volume of Longhorn", kind)
	}
	var v struct {
		Metadata struct {
			Name    string    `json:"name"`
			Created time.Time `json:"creationTimestamp"`
		} `json:"metadata"`
		Spec struct {
			Size    size   `json:"size"`
			Node    string `json:"nodeID"`
			Backup  string `json:"fromBackup"`
			Standby bool
		} `json:"spec"`
		Status struct {
			State      string `json:"state"`
			Standby    bool   `json:"isStandby"`
			Restoring  bool   `json:"restoreRequired"`
			Kubernetes struct {
				PV        string `json:"pvName"`
				Phase     string `json:"pvStatus"`
				Claim     string `json:"pvcName"`
				Namespace string `json:"namespace"`
				LastPod   string `json:"lastPodRefAt"`
			} `json:"kubernetesStatus"`
		} `json:"status"`
	}
	if err := o.decode(&v); err != nil || v.Status.State == "deleting" {
		return nil, err
	}
	was := v.Status.Kubernetes
	d := &disk{
		id: v.Metadata.Name, bytes: int64(v.Spec.Size), created: v.Metadata.Created,
		attached: new(v.Status.State != "detached" || v.Spec.Node != "" || v.Status.Restoring), origin: originIn(v.Metadata.Name, nil),
	}
	d.detachedAt, _ = time.Parse(time.RFC3339, was.LastPod) // It is empty while a pod names the claim.
	d.claim = types.NamespacedName{Namespace: was.Namespace, Name: was.Claim}
	if was.PV != "" {
		d.pvName = was.PV
	}
	// A volume that was restored from a backup shows the claim of the original.
	d.madeForClaim, d.bound = d.pvName != "" || was.Claim != "" && v.Spec.Backup == "", was.Phase == "Bound"
	if v.Spec.Standby || v.Status.Standby {
		d.purpose = "a standby volume"
	}
	return d, nil
}
