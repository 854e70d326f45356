package load_test

import (
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// These tests take turns, since the controller manager would make them wait for each other anyway.

// batch is large enough for a few listings to be under one for twenty volumes.
const batch = 200

// Some drivers' charts allow few workers, and a batch of PVs must share its listings even so.
const fewWorkers = "--worker-threads=5"

func TestCostOfMakingAndDeletingVolumes(t *testing.T) {
	w := newWorld(t)
	sidecar := w.start()
	w.within(budget{writes: 5, reads: 0.5}, batch, func() {
		w.createClaims(batch, w.plain)
		w.waitIntents(batch, ledgerv1.PhaseBound)
	})

	sidecar.Stop()
	w.start(fewWorkers)
	w.within(budget{writes: 5, reads: 6}, batch, func() {
		w.deleteClaims()
		w.WaitEmpty()
	})
}

func TestCostOfClonesOfOneSource(t *testing.T) {
	w := newWorld(t)
	w.start()
	source := w.provision(1)[0]
	w.within(budget{writes: 7, reads: 5}, batch, func() {
		w.createClaims(batch, func(name string) harness.ClaimBuilder { return w.plain("clone-" + name).CloneOf(source) })
		w.waitIntents(1+batch, ledgerv1.PhaseBound)
		w.WaitFor(source, "is no longer protected", func() bool { return !metav1.HasAnnotation(source.ObjectMeta, ledgerv1.SourceAnnotation) })
	})
}

func TestCostOfClonesOfManySources(t *testing.T) {
	const sources = 30
	w := newWorld(t)
	w.start()
	claims := w.provision(sources)
	w.within(budget{writes: 7, reads: 6}, sources, func() {
		for _, source := range claims {
			w.plain("clone-of-" + source.Name).CloneOf(source).Create()
		}
		w.waitIntents(2*sources, ledgerv1.PhaseBound)
		for _, source := range claims {
			w.WaitFor(source, "is no longer protected", func() bool { return !metav1.HasAnnotation(source.ObjectMeta, ledgerv1.SourceAnnotation) })
		}
	})
}

func TestCostOfAdoptingRetainingAndOrderingDeleted(t *testing.T) {
	w := newWorld(t)
	sidecar := w.start(fewWorkers)
	var pvs []*corev1.PersistentVolume
	w.within(budget{writes: 3, reads: 6}, batch, func() {
		for i := range batch {
			volume := w.Driver.AddVolume(sampledriver.Volume{Size: 1 << 30})
			pvs = append(pvs, w.CreateStaticPV(fmt.Sprint("older-", i), volume.ID, harness.ProvisionedBy(w.DriverName), harness.Finalized))
		}
		w.waitIntents(batch, ledgerv1.PhaseBound)
	})

	w.within(budget{writes: 2, reads: 6}, batch, func() {
		for _, pv := range pvs {
			w.Delete(pv)
		}
		w.waitIntents(batch, ledgerv1.PhaseRetained)
	})

	// Orders that come one by one share listings by the second, so their count would depend on timing.
	sidecar.Stop()
	for _, intent := range w.Intents() {
		w.Order(&intent, ledgerv1.Order{Action: ledgerv1.ActionDelete})
	}
	w.within(budget{writes: 7, reads: 8}, batch, func() {
		w.start()
		w.WaitEmpty()
	})
}

func TestCostOfCleaningUpOrphans(t *testing.T) {
	const batch = 2 * batch // Two starts list too, and the first few orphans get a listing each.
	w := newWorld(t)
	sidecar := w.start("--retry-interval-start=1h", "--retry-interval-max=1h")
	fault := w.Driver.FailCreates(sampledriver.AfterEffect, codes.Internal)
	claims := w.createClaims(batch, w.plain)
	w.Driver.WaitVolumes(batch)
	sidecar.Kill()
	fault.Release()
	w.deleteClaims()
	for _, claim := range claims {
		w.WaitGone(claim)
	}

	w.within(budget{writes: 9, reads: 12}, batch, func() {
		sidecar = w.start(fewWorkers, "--orphan-grace-period=1h")
		w.waitIntentsWith(batch, ledgerv1.FieldReason, string(ledgerv1.ReasonGracePeriod))
		// After a restart all come due at once, however slow the machine is.
		sidecar.Stop()
		w.start()
		w.WaitEmpty()
	})
}
