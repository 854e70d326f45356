// Package load_test checks what batches of volumes cost, in requests and never in
// seconds, and that one namespace cannot hold up another.
package load_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestMain(m *testing.M) { harness.Main(m, harness.Options{}) }

// world has a sample driver and a class, and counts the requests of its sidecars.
type world struct {
	*harness.World
	t     *testing.T
	api   *proxy.API
	class *storagev1.StorageClass

	mu       sync.Mutex
	requests map[kind]int
}

type kind struct {
	verb, resource string
	write          bool
}

func newWorld(t *testing.T) *world {
	w := &world{World: harness.New(t), t: t, requests: map[kind]int{}}
	w.StartDriver(sampledriver.Config{Capabilities: sampledriver.Capabilities{Clone: true}})
	w.class = w.Class("standard").Create()
	w.api = proxy.StartAPI(t, w.Cluster.SidecarKubeconfig)
	w.api.Intercept(func(_ context.Context, stage proxy.Stage, r proxy.Request) error {
		// The Lease and the checks at start-up do not grow with the work.
		if stage == proxy.Before && r.Namespace != harness.SystemNamespace && !strings.HasPrefix(r.Resource, "selfsubject") {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.requests[kind{r.Verb, r.Resource, r.IsWrite()}]++
		}
		return nil
	})
	return w
}

func (w *world) start(flags ...string) *harness.Sidecar {
	sidecar := w.StartSidecarWith(harness.SidecarOptions{Kubeconfig: w.api.Kubeconfig, Flags: append([]string{"--kube-api-qps=2000"}, flags...)})
	sidecar.WaitLog("Started provisioning")
	return sidecar
}

// budget is the most that each volume of a batch may cost. The batch shares its listings.
type budget struct{ writes, reads float64 }

// within fails if the work on some volumes costs more than its budget.
func (w *world) within(most budget, volumes int, work func()) {
	w.t.Helper()
	w.mu.Lock()
	clear(w.requests)
	w.mu.Unlock()
	work()
	w.mu.Lock()
	requests := maps.Clone(w.requests)
	w.mu.Unlock()

	var writes, reads, listings float64
	for k, count := range requests {
		switch each := float64(count) / float64(volumes); {
		case k.write:
			writes += each
		case k.verb == "get":
			reads += each
		case k.verb == "list":
			listings = max(listings, each)
		}
	}
	w.t.Logf("for each of %d volumes: %.2f writes, %.2f reads, %.3f listings of one kind, in %v", volumes, writes, reads, listings, requests)
	if writes > most.writes || reads > most.reads || listings >= 1.0/20 {
		w.t.Errorf("want at most %+v and under 0.05 listings", most)
	}
}

func (w *world) createClaims(count int, claim func(name string) harness.ClaimBuilder) []*corev1.PersistentVolumeClaim {
	claims := make([]*corev1.PersistentVolumeClaim, count)
	for i := range claims {
		claims[i] = claim(fmt.Sprint("claim-", i)).Create()
	}
	return claims
}

// provision returns Bound claims. It waits for each one's event, the sidecar's last write, which a later count must not include.
func (w *world) provision(count int) []*corev1.PersistentVolumeClaim {
	claims := w.createClaims(count, w.plain)
	for _, claim := range claims {
		w.WaitBound(claim)
		w.WaitEvent(claim, "ProvisioningSucceeded")
	}
	return claims
}

func (w *world) plain(name string) harness.ClaimBuilder { return w.Claim(name, w.class) }

func (w *world) deleteClaims() {
	w.t.Helper()
	w.Must(w.Cluster.Client.DeleteAllOf(w.t.Context(), &corev1.PersistentVolumeClaim{}, client.InNamespace(w.Namespace)))
}

// waitIntents waits until exactly that many intents are in a phase.
func (w *world) waitIntents(count int, phase ledgerv1.Phase) {
	w.t.Helper()
	w.waitIntentsWith(count, ledgerv1.FieldPhase, string(phase))
}

func (w *world) waitIntentsWith(count int, field, value string) {
	w.t.Helper()
	w.Eventually(fmt.Sprintf("%d intents have %s=%s", count, field, value), func() error {
		list := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: ledgerv1.SchemeGroupVersion.String(), Kind: ledgerv1.Kind + "List"}}
		w.List(&list, client.MatchingFields{ledgerv1.FieldDriver: w.DriverName, field: value})
		return harness.Expect(len(list.Items) == count, "%d have", len(list.Items))
	})
}
