package plugin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

func marked(claim *corev1.PersistentVolumeClaim) bool {
	return slices.Contains(claim.Finalizers, ledgerv1.SourceFinalizer) || metav1.HasAnnotation(claim.ObjectMeta, ledgerv1.SourceAnnotation)
}

func claimOutcome(claim *corev1.PersistentVolumeClaim, r result, message string) outcome {
	return outcome{Name: claim.Namespace + "/" + claim.Name, UID: claim.UID, Result: r, Message: message}
}

// choose leaves a running sidecar its finalizers: they may be all that keeps the source of a clone in progress.
func (e *ejectRun) choose(ctx context.Context, c *cluster, found *survey, log *outcomes) []*corev1.PersistentVolumeClaim {
	var claims []*corev1.PersistentVolumeClaim
	for _, claim := range found.claims {
		if marked(claim) && e.covers(found.driverOfClaim(claim)) {
			claims = append(claims, claim)
		}
	}
	slices.SortFunc(claims, func(a, b *corev1.PersistentVolumeClaim) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})

	objections := map[string]string{}
	return slices.DeleteFunc(claims, func(claim *corev1.PersistentVolumeClaim) bool {
		driver := found.driverOfClaim(claim)
		if _, asked := objections[driver]; !asked && driver != "" {
			objections[driver] = e.objection(ctx, c, driver)
		}
		if objections[driver] != "" {
			log.add(claimOutcome(claim, resultFailed, objections[driver]))
		}
		return objections[driver] != ""
	})
}

func (e *ejectRun) objection(ctx context.Context, c *cluster, driver string) string {
	leases, err := c.leasesOf(ctx, driver)
	if err != nil {
		return fmt.Sprintf("cannot tell whether our sidecar still runs for %s: %v", driver, err)
	}
	for _, l := range leases {
		if l.ours() && l.live(time.Now()) {
			return fmt.Sprintf("our sidecar %s still holds the Lease %s, and releases the finalizer itself; to leave, stop it and let the Lease run out", l.holder(), l)
		}
	}
	return ""
}

func releaseEffect(claim *corev1.PersistentVolumeClaim) string {
	if claim.DeletionTimestamp != nil {
		return "remove " + ledgerv1.SourceFinalizer + ", which lets the claim's DELETION go ahead"
	}
	return "remove " + ledgerv1.SourceFinalizer
}

func listClaims(out io.Writer, found *survey, claims []*corev1.PersistentVolumeClaim) {
	clones := map[types.UID][]string{}
	for _, r := range found.records {
		if source := r.Spec.Source; source != nil && !r.settled() {
			clones[source.UID] = append(clones[source.UID], r.Name)
		}
	}
	rows := [][]string{{"NAMESPACE", "CLAIM", "SOURCE OF", "EFFECT"}}
	for _, claim := range claims {
		rows = append(rows, []string{claim.Namespace, claim.Name, strings.Join(clones[claim.UID], ","), releaseEffect(claim)})
	}
	fmt.Fprintln(out)
	writeTable(out, rows)
}

// unmark removes our finalizer alone, without losing anyone's concurrent edit.
func (c *cluster) unmark(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	// The UID makes the patch fail on a later claim of the name.
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"$deleteFromPrimitiveList/finalizers":[%q],"annotations":{%q:null}}}`,
		claim.UID, ledgerv1.SourceFinalizer, ledgerv1.SourceAnnotation)
	_, err := c.kube.CoreV1().PersistentVolumeClaims(claim.Namespace).Patch(ctx, claim.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// driverOfClaim is empty if neither the claim's PersistentVolume nor its annotations say.
func (s *survey) driverOfClaim(claim *corev1.PersistentVolumeClaim) string {
	if pv := s.pvByName[claim.Spec.VolumeName]; pv != nil {
		return volumeid.Of(pv).Driver
	}
	return claim.Annotations[volumehelpers.AnnStorageProvisioner]
}
