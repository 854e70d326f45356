package change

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

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
)

func isProtected(claim *corev1.PersistentVolumeClaim) bool {
	return slices.Contains(claim.Finalizers, ledgerv1.SourceFinalizer) || metav1.HasAnnotation(claim.ObjectMeta, ledgerv1.SourceAnnotation)
}

func claimOutcome(claim *corev1.PersistentVolumeClaim, r result, message string) outcome {
	return outcome{Name: claim.Namespace + "/" + claim.Name, UID: claim.UID, Result: r, Message: message}
}

// chooseClaims returns the claims to release. It skips those of a sidecar that still runs, because the finalizer may be
// all that protects the source of a clone in progress.
func (e *ejectRun) chooseClaims(ctx context.Context, c *volumes.Client, cluster *volumes.Cluster, log *outcomes) []*corev1.PersistentVolumeClaim {
	var claims []*corev1.PersistentVolumeClaim
	for _, claim := range cluster.ClaimsByName {
		if isProtected(claim) && e.covers(cluster.DriverOfClaim(claim)) {
			claims = append(claims, claim)
		}
	}
	slices.SortFunc(claims, func(a, b *corev1.PersistentVolumeClaim) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})

	refusals := map[string]string{}
	return slices.DeleteFunc(claims, func(claim *corev1.PersistentVolumeClaim) bool {
		driver := cluster.DriverOfClaim(claim)
		if _, asked := refusals[driver]; !asked && driver != "" {
			refusals[driver] = e.whyNotRelease(ctx, c, driver)
		}
		if refusals[driver] != "" {
			log.add(claimOutcome(claim, resultFailed, refusals[driver]))
		}
		return refusals[driver] != ""
	})
}

func (e *ejectRun) whyNotRelease(ctx context.Context, c *volumes.Client, driver string) string {
	leases, err := c.LeasesOf(ctx, driver)
	if err != nil {
		return fmt.Sprintf("cannot tell whether our sidecar still runs for %s: %v", driver, err)
	}
	for _, l := range leases {
		if l.Ours() && l.Live(time.Now()) {
			return fmt.Sprintf("our sidecar %s is still the holder of the Lease %s, and releases the finalizer itself; to leave, stop it and let the Lease expire", l.Holder(), l)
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

func listClaims(out io.Writer, cluster *volumes.Cluster, claims []*corev1.PersistentVolumeClaim) {
	clones := map[types.UID][]string{}
	for _, v := range cluster.WithIntent {
		if source := v.Spec.Source; source != nil && !v.InUseOrRetained() {
			clones[source.UID] = append(clones[source.UID], v.Name)
		}
	}
	table := output.NewTable("NAMESPACE", "CLAIM", "SOURCE OF", "EFFECT")
	for _, claim := range claims {
		table.Add(claim.Namespace, claim.Name, strings.Join(clones[claim.UID], ","), releaseEffect(claim))
	}
	fmt.Fprintln(out)
	table.Print(out)
}

// unprotect removes our finalizer and annotation from a claim, and keeps any concurrent edit.
func unprotect(ctx context.Context, c *volumes.Client, claim *corev1.PersistentVolumeClaim) error {
	// The UID makes the patch fail on a newer claim with the same name.
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"$deleteFromPrimitiveList/finalizers":[%q],"annotations":{%q:null}}}`,
		claim.UID, ledgerv1.SourceFinalizer, ledgerv1.SourceAnnotation)
	_, err := c.Kube.CoreV1().PersistentVolumeClaims(claim.Namespace).Patch(ctx, claim.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
