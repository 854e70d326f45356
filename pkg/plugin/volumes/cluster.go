// Package volumes reads a cluster for the plugin's commands. It joins each intent to its PersistentVolume and claim,
// takes its state from package standing, finds the volume that an operator names, and says which orders it can take.
//
// Invariant: it stores nothing in the cluster.
package volumes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// Cluster is what was read of a cluster. It has the claims and PersistentVolumes as well as the intents, because an
// intent's status is out of date while its sidecar is down.
type Cluster struct {
	standing.Snapshot
	NoCRD bool
	// Forbidden has the errors of the optional lists that the operator may not make.
	Forbidden []error
	// WithIntent are the volumes that have an intent, ordered by name. WithoutIntent are the other PersistentVolumes of
	// CSI drivers.
	WithIntent, WithoutIntent []Volume

	ClaimsByName map[types.NamespacedName]*corev1.PersistentVolumeClaim
	pvByName     map[string]*corev1.PersistentVolume
	byKey        map[string][]Volume
	// These have the volumes by the name of their PersistentVolume, and by the NAMESPACE/NAME of their last claim.
	byPV, byClaim map[string][]Volume
}

// Read reads intents, then claims, and then PersistentVolumes. In that order, nothing looks lost merely because it was
// created between two lists.
func (c *Client) Read(ctx context.Context) (cluster *Cluster, err error) {
	cluster = &Cluster{ClaimsByName: map[types.NamespacedName]*corev1.PersistentVolumeClaim{}}
	cluster.Intents, err = ListAll[*standing.Intent](ctx, "intents", c.Intents.List)
	if cluster.NoCRD = apierrors.IsNotFound(err); err != nil && !cluster.NoCRD {
		return nil, err
	}
	core := c.Kube.CoreV1()
	cluster.Claims, err = ListAs(ctx, "claims", core.PersistentVolumeClaims(metav1.NamespaceAll).List, func(claim *corev1.PersistentVolumeClaim) *standing.ClaimSummary {
		named := standing.SummarizeClaim(claim)
		cluster.ClaimsByName[named.Key] = trimClaim(claim)
		return named
	})
	if err != nil {
		return nil, err
	}
	if cluster.PVs, err = ListAs(ctx, "PersistentVolumes", core.PersistentVolumes().List, standing.TrimPV); err != nil {
		return nil, err
	}
	if err := c.ReadOptional(ctx, cluster); err != nil {
		return nil, err
	}
	cluster.Now = time.Now()
	return cluster.Index(), nil
}

// ReadOptional reads the classes, pauses and nodes. Most commands can do without them, so a missing permission is only
// noted in Forbidden.
func (c *Client) ReadOptional(ctx context.Context, cluster *Cluster) error {
	var errs [3]error
	cluster.Classes, errs[0] = c.ListClasses(ctx)
	cluster.Pauses, errs[1] = ListAll[*ledgerv1.DeletionPause](ctx, "DeletionPauses", c.Pauses.List)
	if slices.ContainsFunc(cluster.Intents, func(in *standing.Intent) bool { return in.Spec.Node != "" }) {
		var names []string
		if names, errs[2] = ListAs(ctx, "nodes", c.Kube.CoreV1().Nodes().List, (*corev1.Node).GetName); errs[2] == nil {
			cluster.Nodes = sets.New(names...)
		}
	}
	for _, err := range errs {
		if apierrors.IsForbidden(err) {
			cluster.Forbidden = append(cluster.Forbidden, err)
		} else if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// RequireComplete fails if a permission was missing. It is for commands that must know of every delay and pause.
func (c *Cluster) RequireComplete() error {
	if len(c.Forbidden) > 0 {
		return fmt.Errorf("cannot tell which volumes wait, so nothing was changed; the chart's role volume-ledger-viewer has the permission: %w", c.Forbidden[0])
	}
	return nil
}

// trimClaim drops the fields that can be large and that no command reads. It makes a new map of annotations, because a
// map does not shrink when keys are deleted.
func trimClaim(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	all := claim.Annotations
	claim.Annotations, claim.ManagedFields = nil, nil
	for _, key := range []string{ledgerv1.SourceAnnotation, ledgerv1.DeletionDelayAnnotation, volumehelpers.AnnStorageProvisioner} {
		if value, ok := all[key]; ok {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, key, value)
		}
	}
	return claim
}

// Index works out the state of each volume from what has been read, and returns its receiver.
func (c *Cluster) Index() *Cluster {
	c.pvByName, c.byKey, c.byPV, c.byClaim = map[string]*corev1.PersistentVolume{}, map[string][]Volume{}, map[string][]Volume{}, map[string][]Volume{}
	for _, pv := range c.PVs {
		c.pvByName[pv.Name] = pv
	}
	slices.SortFunc(c.Intents, func(a, b *standing.Intent) int { return strings.Compare(a.Name, b.Name) })
	for volume := range c.Volumes() {
		v := newVolume(volume)
		index := func(by map[string][]Volume, key string) {
			if key != "" {
				by[key] = append(by[key], v)
			}
		}
		index(c.byKey, v.ID().Key())
		if !volume.HasIntent() {
			c.WithoutIntent = append(c.WithoutIntent, v)
			continue
		}
		c.WithIntent = append(c.WithIntent, v)
		index(c.byClaim, v.ClaimName())
		if v.PV != nil {
			index(c.byPV, v.PV.Name)
		}
		if was := v.Spec.Published; v.Stage().HadPV() && (v.PV == nil || v.PV.Name != was.Name) {
			index(c.byPV, was.Name)
		}
	}
	return c
}

// OfDriver returns the volumes of one driver, with or without an intent. An empty name stands for all drivers.
func (c *Cluster) OfDriver(driver string) []Volume {
	return slices.DeleteFunc(slices.Concat(c.WithIntent, c.WithoutIntent), func(v Volume) bool { return v.Spec.Driver != cmp.Or(driver, v.Spec.Driver) })
}

// Claim returns nil if there is no such claim.
func (c *Cluster) Claim(namespace, name string) *corev1.PersistentVolumeClaim {
	return c.ClaimsByName[types.NamespacedName{Namespace: namespace, Name: name}]
}

// withID returns the volumes that have an ID, with or without an intent.
func (c *Cluster) withID(id volumeid.ID) []Volume {
	return slices.DeleteFunc(slices.Clone(c.byKey[id.Key()]), func(v Volume) bool { return !id.Same(v.ID()) })
}

// Filter returns the volumes that have an intent and match.
func (c *Cluster) Filter(matches func(Volume) bool) []Volume {
	return slices.DeleteFunc(slices.Clone(c.WithIntent), func(v Volume) bool { return !matches(v) })
}

// DriverOfClaim is empty if neither the claim's PersistentVolume nor its annotations name a driver.
func (c *Cluster) DriverOfClaim(claim *corev1.PersistentVolumeClaim) string {
	if pv := c.pvByName[claim.Spec.VolumeName]; pv != nil {
		return volumeid.Of(pv).Driver
	}
	return claim.Annotations[volumehelpers.AnnStorageProvisioner]
}
