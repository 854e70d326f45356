package crash

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/oracle"
)

// A swap replaces the sidecar, and so affects every subject of a run.
type swap struct {
	change oracle.Change
	// before and after are the flags of the two sidecars.
	before, after []string
	// between, if set, is done once the subjects have met their outages.
	between func(*run)
}

var (
	otherFileSystem   = swap{change: oracle.RequestFlagsChanged, after: []string{"--default-fstype=xfs"}}
	holdFlagDropped   = swap{change: oracle.HoldFlagDropped, before: []string{"--orphan-policy=Hold"}}
	unelectedRollback = swap{change: oracle.RolledBack}
	electedRollback   = swap{change: oracle.RolledBack, between: (*run).leave, after: []string{"--leader-election-retry-period=500ms"}}
)

func (s *swap) make(r *run) {
	if s.between != nil {
		s.between(r)
	}
	r.recorder.Changed(s.change)
	r.startSidecar(s.after...)
}

// leave has the other provisioner take the Lease, and the operator run eject.
func (r *run) leave() {
	r.OtherProvisioner().TakeLease()
	r.Must(r.PluginEject())
}

var served = outage{name: "served-by-another", apply: (*run).serve}

// servedAndGone leave no PV behind.
var servedAndGone = []outage{
	claimDeleted,
	{name: "deleted-by-another", apply: func(r *run, s *subject) bool { return r.serveAndRemove(s, corev1.PersistentVolumeReclaimDelete) }},
	{name: "retained-by-another", apply: func(r *run, s *subject) bool {
		return !r.untraceable(s) && r.serveAndRemove(s, corev1.PersistentVolumeReclaimRetain)
	}},
}

// untraceable reports whether the subject's PV could go and leave no sign that it ever was. Our sidecar has made it
// and not yet noted that, so the other provisioner sends no event; and that one takes no Lease.
func (r *run) untraceable(s *subject) bool {
	noted := func(intent harness.Intent) bool { return intent.Spec.Published != nil }
	return r.scenario.swap.between == nil && r.pvOf(s) != nil && !slices.ContainsFunc(r.IntentsOf(s.claim), noted)
}

func (r *run) serve(s *subject) bool {
	r.OtherProvisioner().Serve(s.claim)
	r.WaitBound(s.claim)
	r.use(s)
	return true
}

func (r *run) serveAndRemove(s *subject, policy corev1.PersistentVolumeReclaimPolicy) bool {
	r.serve(s)
	pv := r.patchPolicy(s, policy)
	r.Want(pv != nil, "the PV of %s is gone", s.name)
	r.deleteClaim(s)
	r.OtherProvisioner().Remove(pv)
	return true
}
