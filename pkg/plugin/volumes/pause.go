package volumes

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/election"
)

// PauseSummary is what the commands show of a DeletionPause.
type PauseSummary struct {
	Name  string      `json:"name"`
	By    string      `json:"by,omitempty"`
	Since metav1.Time `json:"since"`
}

// SummarizePause returns what the commands show of a pause.
func SummarizePause(pause *ledgerv1.DeletionPause) PauseSummary {
	return PauseSummary{pause.Name, pause.Spec.PausedBy, pause.CreationTimestamp}
}

// PauseScope names the drivers that the pause of a name covers.
func PauseScope(name string) string {
	if name == ledgerv1.PauseAll {
		return "all drivers"
	}
	return name
}

// PausesOf returns the pauses that cover a driver. An empty name stands for any driver.
func (c *Cluster) PausesOf(driver string) []*ledgerv1.DeletionPause {
	names := ledgerv1.PauseNames(driver)
	return slices.DeleteFunc(slices.Clone(c.Pauses), func(pause *ledgerv1.DeletionPause) bool {
		return driver != "" && !slices.Contains(names, pause.Name)
	})
}

// PauseSupport says whether a driver's provisioner obeys pauses and deletion delays.
type PauseSupport struct {
	Driver string `json:"driver"`
	// Obeys is nil if that is unknown.
	Obeys *bool  `json:"obeys,omitempty"`
	Why   string `json:"why,omitempty"`
}

// Lacking reports whether the provisioner is known not to obey.
func (s PauseSupport) Lacking() bool { return s.Obeys != nil && !*s.Obeys }

// ObeysByLease reports whether the last holder of the Lease stated there that it obeys a pause.
func (d *Driver) ObeysByLease() bool {
	if len(d.Leases) == 0 {
		return false
	}
	holder, _ := election.HolderOf(d.Leases[0].Lease)
	return holder.ObeysPause
}

// PauseSupport decides by the driver's Leases, which must have been read.
func (d *Driver) PauseSupport(now time.Time) PauseSupport {
	const instead = "; to keep its volumes, set their PersistentVolumes to Retain"
	switch {
	case d.LeaseErr != nil:
		return PauseSupport{d.Name, nil, "its provisioner could not be checked: " + d.LeaseErr.Error()}
	case d.HasTwoLeaders(now):
		return PauseSupport{d.Name, new(false), "two provisioners lead at once; see `doctor`" + instead}
	case d.ObeysByLease() && d.Leases[0].Live(now):
		return PauseSupport{d.Name, new(true), ""}
	case d.ObeysByLease():
		return PauseSupport{d.Name, nil, "our sidecar is not running; it obeys when it returns, but a provisioner that has replaced it does not"}
	case d.PerNode && (len(d.Leases) == 0 || !d.Leases[0].Live(now)):
		return PauseSupport{d.Name, nil, "each node runs its own sidecar, which takes no Lease; check that they are of release 0.3.0 or later"}
	case len(d.Leases) == 0:
		return PauseSupport{d.Name, new(false), "no sidecar of ours has taken its Lease" + instead}
	case d.Leases[0].Ours():
		return PauseSupport{d.Name, new(false), "its sidecar is older than release 0.3.0" + instead}
	default:
		return PauseSupport{d.Name, new(false), "its provisioner is not our sidecar" + instead}
	}
}
