package plugin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/election"
)

// clockSlack allows for the operator's clock being ahead of the sidecar's.
const clockSlack = 5 * time.Second

func (c *cluster) listClasses(ctx context.Context) ([]*storagev1.StorageClass, error) {
	return listAll[*storagev1.StorageClass](ctx, "StorageClasses", c.kube.StorageV1().StorageClasses().List)
}

// checkDriver keeps a misspelt --driver from passing for one that has nothing left.
func (s *survey) checkDriver(driver string) error {
	switch {
	case driver == "" || len(gatherDrivers(s, driver)) > 0 || len(s.volumes(driver)) > 0:
		return nil
	case len(s.forbidden) > 0:
		return fmt.Errorf("driver %q has no volumes, and its spelling cannot be checked: %w", driver, s.forbidden[0])
	default:
		return unknownDriver(driver)
	}
}

// driverFacts is what the cluster shows of one CSI driver.
type driverFacts struct {
	name                string
	classes             []*storagev1.StorageClass
	intents, unrecorded int
	unreadable          []record
	perNode             bool
	leases              []lease
	leaseErr            error
}

// gatherDrivers describes one driver, or all, but for their Leases.
func gatherDrivers(found *survey, only string) []*driverFacts {
	byName := map[string]*driverFacts{}
	of := func(name string) *driverFacts {
		if byName[name] == nil {
			byName[name] = &driverFacts{name: name}
		}
		return byName[name]
	}
	for _, class := range found.Classes {
		if name := classpolicy.DriverOf(class); name != "" && name == cmp.Or(only, name) {
			of(name).classes = append(of(name).classes, class)
		}
	}
	for _, r := range found.volumes(only) {
		switch {
		case r.hasIntent():
			d := of(r.Spec.Driver)
			if d.intents++; r.unreadable() {
				d.unreadable = append(d.unreadable, r)
			}
			d.perNode = d.perNode || r.Spec.Node != ""
		case r.pv.Dynamic && !r.reclaimed(): // One that is about to be deleted is not adopted.
			of(r.Spec.Driver).unrecorded++
		case r.pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete:
			of(r.Spec.Driver)
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *driverFacts) int { return strings.Compare(a.name, b.name) })
}

// readLeases reports whether it could.
func (d *driverFacts) readLeases(ctx context.Context, c *cluster) bool {
	d.leases, d.leaseErr = c.leasesOf(ctx, d.name)
	return d.leaseErr == nil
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
