package volumes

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

// CheckDriver fails for a driver that nothing in the cluster names. Otherwise a misspelt --driver would look like a
// driver with no volumes.
func (c *Cluster) CheckDriver(driver string) error {
	switch {
	case driver == "" || len(c.Drivers(driver)) > 0 || len(c.OfDriver(driver)) > 0:
		return nil
	case len(c.Forbidden) > 0:
		return fmt.Errorf("driver %q has no volumes, and its spelling cannot be checked: %w", driver, c.Forbidden[0])
	default:
		return fmt.Errorf("no intent, PersistentVolume or StorageClass names the driver %q: check its spelling, and the context", driver)
	}
}

// Driver is what the cluster shows of one CSI driver.
type Driver struct {
	Name                      string
	Classes                   []*storagev1.StorageClass
	Intents, PVsWithoutIntent int
	Unreadable                []Volume
	PerNode                   bool
	Leases                    []Lease
	LeaseErr                  error
}

// Drivers describes one driver, or all if only is empty. It does not read their Leases.
func (c *Cluster) Drivers(only string) []*Driver {
	byName := map[string]*Driver{}
	of := func(name string) *Driver {
		if byName[name] == nil {
			byName[name] = &Driver{Name: name}
		}
		return byName[name]
	}
	for _, class := range c.Classes {
		if name := classpolicy.DriverOf(class); name != "" && name == cmp.Or(only, name) {
			of(name).Classes = append(of(name).Classes, class)
		}
	}
	for _, v := range c.OfDriver(only) {
		switch {
		case v.HasIntent():
			d := of(v.Spec.Driver)
			d.Intents++
			if v.IsUnreadable() {
				d.Unreadable = append(d.Unreadable, v)
			}
			d.PerNode = d.PerNode || v.Spec.Node != ""
		case v.PV.Dynamic && !v.AwaitsReclaim(): // The sidecar does not adopt a PV that is about to be deleted.
			of(v.Spec.Driver).PVsWithoutIntent++
		case v.PV.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete:
			of(v.Spec.Driver)
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *Driver) int { return strings.Compare(a.Name, b.Name) })
}

// ReadLeases sets Leases or LeaseErr, and reports whether it succeeded.
func (d *Driver) ReadLeases(ctx context.Context, c *Client) bool {
	d.Leases, d.LeaseErr = c.LeasesOf(ctx, d.Name)
	return d.LeaseErr == nil
}

// Lease is a provisioner's leader election Lease.
type Lease struct{ *coordinationv1.Lease }

// LeasesOf returns a driver's Leases from all namespaces, the most recently renewed first.
func (c *Client) LeasesOf(ctx context.Context, driver string) ([]Lease, error) {
	list, err := c.Kube.CoordinationV1().Leases(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: "metadata.name=" + election.LeaseName(driver),
	})
	if err != nil {
		return nil, fmt.Errorf("list Leases: %w", err)
	}
	var leases []Lease
	for i := range list.Items {
		leases = append(leases, Lease{&list.Items[i]})
	}
	slices.SortFunc(leases, func(a, b Lease) int { return b.Renewed().Compare(a.Renewed()) })
	return leases, nil
}

func (l Lease) String() string { return l.Namespace + "/" + l.Name }

// Ours reports whether a Volume Ledger sidecar was the last to own the Lease.
func (l Lease) Ours() bool { return election.HeldByLedger(l.Lease) }

// Holder is the holder's identity, which is empty if the Lease was given up.
func (l Lease) Holder() string { return ptr.Deref(l.Spec.HolderIdentity, "") }

// Renewed is when the Lease was last renewed, or else when it was created.
func (l Lease) Renewed() time.Time {
	return ptr.Deref(l.Spec.RenewTime, metav1.MicroTime(l.CreationTimestamp)).Time
}

// Live reports whether the Lease has a holder and has not expired.
func (l Lease) Live(now time.Time) bool {
	term := time.Duration(ptr.Deref(l.Spec.LeaseDurationSeconds, 0)) * time.Second
	return l.Holder() != "" && now.Sub(l.Renewed()) < term+clockSlack
}

// HasTwoLeaders reports whether two provisioners of the driver lead at once, with Leases in different namespaces.
func (d *Driver) HasTwoLeaders(now time.Time) bool {
	return len(d.Leases) > 1 && d.Leases[0].Live(now) && d.Leases[1].Live(now)
}
