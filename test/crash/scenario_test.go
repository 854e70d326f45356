package crash

import (
	"context"
	"slices"
	"sync/atomic"

	snapshotv1 "github.com/kubernetes-csi/external-snapshotter/client/v8/apis/volumesnapshot/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/oracle"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// A scenario is what the sidecar is doing when it is stopped.
type scenario struct {
	name string
	// zoned gives the driver a zone that is full and one that is not, and the classes late binding.
	zoned bool
	// claimless says that the claim is gone before the first step.
	claimless bool
	// unresolvable says that the driver may turn down every replay of an orphan, which then comes to rest only
	// by the resolve timeout: its zone is full, or its source went with the namespace before it was protected.
	unresolvable bool
	// deleteOnly leaves out the policy Retain, which holds every orphan and so would hide what the scenario is for.
	deleteOnly bool
	retainOnly bool
	// delay is the classes' deletion delay.
	delay string
	// paused has the operator pause at first, resume once every subject waits, and pause again after the kill.
	// So each step of a deletion is met by a pause, which ends when the next sidecar has come to rest.
	paused bool
	// modes are the driver's behaviours.
	modes sampledriver.Modes
	// play prepares the subjects, arms the breakpoint, and sets the sidecar to work.
	play    func(*run)
	outages []outage
	// swap, if set, is what an operator does to the sidecar while it is down.
	swap *swap
	// wantEnd, if set, checks what has become of a subject whose outage should make no difference.
	wantEnd func(*run, *subject)
}

// killsOnly reports whether the scenario needs the sidecar to be down.
func (s scenario) killsOnly() bool { return s.swap != nil || s.paused }

var sharedFolders = sampledriver.Modes{SharedFolders: true, FolderParameter: oracle.FolderParameter}

var scenarios = slices.Concat(basics, swaps, controls)

// basics are the scenarios that any provisioner can take part in.
var basics = []scenario{
	{name: "provisioning", play: (*run).provision, outages: slices.Concat(everydayChanges, edits, rescues, commands)},
	{name: "clone", unresolvable: true, play: (*run).clone, outages: everydayChanges},
	{name: "restore", play: (*run).restore, outages: everydayChanges},
	{name: "reschedule", zoned: true, unresolvable: true, play: (*run).reschedule, outages: everydayChanges},
	{name: "orphan-cleanup", claimless: true, play: (*run).orphan, outages: slices.Concat(everydayChanges, rescues, commands)},
	{name: "pv-deletion", claimless: true, play: (*run).release, outages: slices.Concat(everydayChanges, commands)},
	{name: "shared-folder", deleteOnly: true, modes: sharedFolders, play: (*run).share, outages: []outage{claimDeleted, claimRecreated}},
	{
		name: "delete-reads-pv", deleteOnly: true, claimless: true, play: (*run).orphan, outages: []outage{claimRecreated, staticPVDropped, held, forgotten},
		modes: sampledriver.Modes{NameIsID: true, DeleteReadsPV: sampledriver.SkipsWithoutPV},
	},
}

var swaps = []scenario{
	{name: "flags-changed", deleteOnly: true, play: (*run).provision, outages: []outage{claimDeleted}, swap: &otherFileSystem},
	{name: "hold-flag-dropped", deleteOnly: true, claimless: true, play: (*run).orphan, swap: &holdFlagDropped},
	{name: "rollback", deleteOnly: true, play: (*run).clone, outages: append([]outage{served}, servedAndGone...), swap: &electedRollback},
	{name: "rollback-in-cleanup", deleteOnly: true, claimless: true, play: (*run).orphan, swap: &electedRollback},
	// No PV of the other provisioner stays here, so that its events are its only trace.
	{name: "rollback-unelected", deleteOnly: true, play: (*run).provision, outages: servedAndGone, swap: &unelectedRollback},
}

const (
	fullZone = "full"
	freeZone = "free"
)

func (r *run) provision() {
	r.breakpoint.arm(true)
	r.createClaims()
}

func (r *run) clone() {
	sources := map[*subject]*corev1.PersistentVolumeClaim{}
	for _, s := range r.subjects {
		sources[s] = r.createSource(s)
	}
	for s, source := range sources {
		r.fill(source)
		s.builder = s.builder.CloneOf(source)
	}
	r.provision()
}

// restore takes one snapshot for each namespace, since no outage but the namespace's deletion touches it.
func (r *run) restore() {
	snapshots := map[string]*snapshotv1.VolumeSnapshot{}
	for _, s := range r.subjects {
		if snapshots[s.namespace] == nil {
			source := r.createSource(s)
			r.fill(source)
			snapshots[s.namespace], _ = r.CreateSnapshot(s.sourceName()+"-snapshot", source)
		}
		s.builder = s.builder.RestoreOf(snapshots[s.namespace])
	}
	r.provision()
}

func (r *run) createSource(s *subject) *corev1.PersistentVolumeClaim {
	source := s.builder.Object()
	source.Name = s.sourceName()
	r.Create(source)
	return source
}

func (r *run) fill(source *corev1.PersistentVolumeClaim) {
	r.write(r.WaitBound(source).Spec.CSI.VolumeHandle, source.Name)
}

func (r *run) share() {
	r.addNeighbours()
	r.provision()
}

// addNeighbours puts another claim's data in the folder that each subject's class names.
func (r *run) addNeighbours() {
	for _, s := range r.subjects {
		r.fill(r.createSource(s))
	}
}

func (r *run) reschedule() {
	full := r.Node(fullZone).Zone(fullZone).Create()
	r.Node(freeZone).Zone(freeZone).Create()
	for _, s := range r.subjects {
		s.builder = s.builder.On(full)
	}
	r.provision()
}

// schedule does the scheduler's part: a claim that was handed back gets the node with room.
func (r *run) schedule() {
	if !r.scenario.zoned {
		return
	}
	for _, claim := range r.recorder.Claims() {
		if claim.Annotations[harness.SelectedNodeAnnotation] == "" && claim.Spec.VolumeName == "" {
			claim = claim.DeepCopy()
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, harness.SelectedNodeAnnotation, r.Name(freeZone))
			// If the claim has changed meanwhile, the next turn sees that.
			_ = r.Cluster.Client.Update(r.t.Context(), claim)
		}
	}
}

// orphan deletes each claim while its volume is being made, and loses the reply that had the volume's ID.
func (r *run) orphan() {
	claimsGone := make(chan struct{})
	var made atomic.Int64
	first := proxy.Times(len(r.subjects), proxy.Calls(sampledriver.CreateVolume))
	r.csi.Intercept(func(ctx context.Context, stage proxy.Stage, call proxy.Call) error {
		if stage == proxy.Before || !first(call) {
			return nil
		}
		made.Add(1)
		select {
		case <-claimsGone:
		case <-ctx.Done():
		}
		return proxy.ErrDrop
	})
	r.createClaims()
	r.Eventually("every volume is made", func() error { return harness.Expect(int(made.Load()) == len(r.subjects), "%d are", made.Load()) })
	r.breakpoint.arm(true)
	r.deleteClaims()
	close(claimsGone)
}

// release deletes claims that are in use. Under Retain that alone leaves the sidecar nothing to do, so the PVs go too.
func (r *run) release() {
	r.putInUse()
	r.breakpoint.arm(true)
	if r.policy == corev1.PersistentVolumeReclaimRetain {
		for _, s := range r.subjects {
			r.deletePV(s)
		}
	}
	r.deleteClaims()
}

func (r *run) putInUse() {
	r.createClaims()
	for _, s := range r.subjects {
		s.handle = r.WaitBound(s.claim).Spec.CSI.VolumeHandle
		r.write(s.handle, s.name)
		r.Driver.Fill(s.handle)
	}
	r.Eventually("provisioning is over", func() error { return harness.Expect(r.recorder.AtRest(), "it is not") })
}

func (r *run) createClaims() {
	for _, s := range r.subjects {
		// The breakpoint must know the volume's name before the sidecar can use it.
		r.breakpoint.locked(func() {
			s.claim = s.builder.Create()
			s.trace.names = append(s.trace.names, s.volumeName())
		})
	}
}

func (r *run) deleteClaims() {
	for _, s := range r.subjects {
		r.Delete(s.claim)
	}
	for _, s := range r.subjects {
		r.WaitGone(s.claim)
	}
}
