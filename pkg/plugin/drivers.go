package plugin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/pkg/election"
)

// clockSlack allows for the operator's clock being ahead of the sidecar's.
const clockSlack = 5 * time.Second

// driverOf is empty for a class that no CSI driver serves.
func driverOf(class *storagev1.StorageClass) string {
	if migrated, err := csitranslation.New().GetCSINameFromInTreeName(class.Provisioner); err == nil {
		return migrated
	}
	if strings.Contains(class.Provisioner, "/") {
		return "" // The name of a CSI driver has no slash.
	}
	return class.Provisioner
}

func (c *cluster) listClasses(ctx context.Context) ([]*storagev1.StorageClass, error) {
	return listAll[*storagev1.StorageClass](ctx, "StorageClasses", c.kube.StorageV1().StorageClasses().List)
}

// checkDriver keeps a misspelt --driver from passing for one that has nothing left.
func (c *cluster) checkDriver(ctx context.Context, found *survey, driver string) error {
	if driver == "" || found.knows(driver) {
		return nil
	}
	classes, err := c.listClasses(ctx)
	if err != nil {
		return fmt.Errorf("driver %q has no volumes, and its spelling cannot be checked: %w", driver, err)
	}
	if !slices.ContainsFunc(classes, func(class *storagev1.StorageClass) bool { return driverOf(class) == driver }) {
		return unknownDriver(driver)
	}
	return nil
}

func unknownDriver(driver string) error {
	return fmt.Errorf("no intent, PersistentVolume or StorageClass names the driver %q: check its spelling, and the context", driver)
}

// lease is a provisioner's leader election Lease.
type lease struct{ *coordinationv1.Lease }

// leasesOf finds a driver's Leases in every namespace, the latest renewed first.
func (c *cluster) leasesOf(ctx context.Context, driver string) ([]lease, error) {
	list, err := c.kube.CoordinationV1().Leases(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: "metadata.name=" + election.LeaseName(driver),
	})
	if err != nil {
		return nil, fmt.Errorf("list Leases: %w", err)
	}
	var leases []lease
	for i := range list.Items {
		leases = append(leases, lease{&list.Items[i]})
	}
	slices.SortFunc(leases, func(a, b lease) int { return b.renewed().Compare(a.renewed()) })
	return leases, nil
}

func (l lease) String() string { return l.Namespace + "/" + l.Name }

func (l lease) ours() bool { return election.HeldByLedger(l.Lease) }

func (l lease) holder() string { return ptr.Deref(l.Spec.HolderIdentity, "") }

func (l lease) renewed() time.Time {
	return ptr.Deref(l.Spec.RenewTime, metav1.MicroTime(l.CreationTimestamp)).Time
}

func (l lease) live(now time.Time) bool {
	term := time.Duration(ptr.Deref(l.Spec.LeaseDurationSeconds, 0)) * time.Second
	return l.holder() != "" && now.Sub(l.renewed()) < term+clockSlack
}
