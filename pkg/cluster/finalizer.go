package cluster

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
)

// SetFinalizer adds or drops the provisioner's finalizer, on this very PV and at
// its version unless that is empty. The patch names only that finalizer, so nobody
// else's edit is lost. csi-provisioner's role allows no update of PVs.
func SetFinalizer(ctx context.Context, writer client.Writer, pv *corev1.PersistentVolume, version string, present bool) error {
	var patch struct {
		Metadata struct {
			UID             types.UID `json:"uid"`
			ResourceVersion string    `json:"resourceVersion,omitempty"`
			Add             []string  `json:"finalizers,omitempty"`
			Drop            []string  `json:"$deleteFromPrimitiveList/finalizers,omitempty"`
		} `json:"metadata"`
	}
	patch.Metadata.UID, patch.Metadata.ResourceVersion = pv.UID, version
	if present {
		patch.Metadata.Add = []string{pvspec.Finalizer}
	} else {
		patch.Metadata.Drop = []string{pvspec.Finalizer}
	}
	body, _ := json.Marshal(patch) // Strings always encode.
	if err := writer.Patch(ctx, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: pv.Name}}, client.RawPatch(types.StrategicMergePatchType, body)); err != nil {
		return fmt.Errorf("patching the finalizer of PersistentVolume %s: %w", pv.Name, err)
	}
	return nil
}
