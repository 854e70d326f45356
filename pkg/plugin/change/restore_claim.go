package change

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
)

// claimFor always sets the class, even to the empty string, so that the claim is not given the default class.
func claimFor(pv *corev1.PersistentVolume, ref *ledgerv1.ClaimReference) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name},
		Spec: corev1.PersistentVolumeClaimSpec{
			VolumeName:                pv.Name,
			StorageClassName:          &pv.Spec.StorageClassName,
			VolumeAttributesClassName: pv.Spec.VolumeAttributesClassName,
			AccessModes:               pv.Spec.AccessModes,
			VolumeMode:                pv.Spec.VolumeMode,
			Resources:                 corev1.VolumeResourceRequirements{Requests: pv.Spec.Capacity},
		},
	}
}

// dryRunClaim finds a missing namespace, permission or quota before the volume is reserved for the claim.
func dryRunClaim(claim *corev1.PersistentVolumeClaim) func(context.Context, *volumes.Client) error {
	return func(ctx context.Context, c *volumes.Client) error {
		_, err := c.Kube.CoreV1().PersistentVolumeClaims(claim.Namespace).Create(ctx, claim, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return fmt.Errorf("claim %s/%s could not be created: %w", claim.Namespace, claim.Name, err)
		}
		return nil
	}
}

// bindClaim creates the claim if create is set, and waits until it is bound. It runs once the PersistentVolume is
// ready, so that a refused order leaves no claim behind.
func bindClaim(pvName string, ref *ledgerv1.ClaimReference, create bool) func(context.Context, *volumes.Client) (string, error) {
	return func(ctx context.Context, c *volumes.Client) (string, error) {
		claims := c.Kube.CoreV1().PersistentVolumeClaims(ref.Namespace)
		if create {
			pv, err := c.Kube.CoreV1().PersistentVolumes().Get(ctx, pvName, metav1.GetOptions{})
			if err == nil {
				_, err = claims.Create(ctx, claimFor(pv, ref), metav1.CreateOptions{})
			}
			if err != nil {
				return "", fmt.Errorf("the PersistentVolume is made but claim %s is not; run this command again: %w", volumes.ClaimName(ref), err)
			}
		}
		err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
			claim, err := claims.Get(ctx, ref.Name, metav1.GetOptions{})
			return err == nil && claim.Status.Phase == corev1.ClaimBound, err
		})
		if err != nil {
			return "", fmt.Errorf("the PersistentVolume and claim %s are made, but were not seen to bind; the claim's events say why: %w", volumes.ClaimName(ref), err)
		}
		return fmt.Sprintf("claim %s is bound to PersistentVolume %s, which has the reclaim policy Retain", volumes.ClaimName(ref), pvName), nil
	}
}
