package volume

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/pkg/request"
)

type finalizerEdit int

const (
	add finalizerEdit = iota
	drop
	// dropAnyVersion is for a PV whose volume is gone, which no edit can undo.
	dropAnyVersion
)

// patchFinalizer names only our finalizer, so that nobody else's edit is lost.
// It is a patch because csi-provisioner's role allows no update of PVs.
func (r *reconciler) patchFinalizer(ctx context.Context, pv *corev1.PersistentVolume, edit finalizerEdit) error {
	var patch struct {
		Metadata struct {
			UID             types.UID `json:"uid"`
			ResourceVersion string    `json:"resourceVersion,omitempty"`
			Add             []string  `json:"finalizers,omitempty"`
			Drop            []string  `json:"$deleteFromPrimitiveList/finalizers,omitempty"`
		} `json:"metadata"`
	}
	patch.Metadata.UID = pv.UID
	if edit != dropAnyVersion {
		patch.Metadata.ResourceVersion = pv.ResourceVersion
	}
	if edit == add {
		patch.Metadata.Add = []string{request.PVFinalizer}
	} else {
		patch.Metadata.Drop = []string{request.PVFinalizer}
	}
	body, err := json.Marshal(patch)
	if err == nil {
		err = r.Client.Patch(ctx, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: pv.Name}}, client.RawPatch(types.StrategicMergePatchType, body))
	}
	if err != nil {
		return fmt.Errorf("patching the finalizer of PersistentVolume %s: %w", pv.Name, err)
	}
	return nil
}
