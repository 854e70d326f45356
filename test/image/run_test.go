package image_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// withImage makes the test parallel, and gives it the image and a world with a driver.
func withImage(t *testing.T) (world, image) {
	t.Helper()
	t.Parallel()
	img := needImage(t)
	w := world{harness.New(t), t}
	w.StartDriver(sampledriver.Config{})
	return w, img
}

// waitBound waits until the exporter counts so many Bound intents of a class.
func (p *pod) waitBound(class string, count int) {
	p.world.t.Helper()
	p.waitServes(intstr.FromString("metrics"), "/metrics",
		fmt.Sprintf("\nvolume_ledger_intents{class=%q,driver=%q,held=\"false\",phase=\"Bound\",reason=\"\"} %d\n", class, p.world.DriverName, count))
}

func TestPodsProvisionReportAndDeleteAVolume(t *testing.T) {
	w, img := withImage(t)
	exporter := w.startPod(img, "exporter", w.exporterSpec())
	spec := w.sidecarSpec("gce-pd")
	// Some drivers' charts name the program. The other tests go by the entrypoint.
	spec.Containers[0].Command = []string{"/csi-provisioner"}
	sidecar := w.startPod(img, "sidecar", spec)
	exporter.waitProbes()
	sidecar.waitProbes()

	class := w.Class("standard").Create()
	claim, _ := w.Claim("data", class).Bind()
	w.Driver.WaitVolumes(1)
	exporter.waitBound(class.Name, 1)
	w.Delete(claim)
	w.WaitEmpty()

	for _, p := range []*pod{exporter, sidecar} {
		p.waitProbes()
		p.terminate()
		if logs := p.logs(); !strings.Contains(logs, `version="`+imageVersion+`"`) {
			t.Errorf("%s does not log the image's version", p.name)
		}
	}
}

// This takes a minute, which is how often client-go reads the token.
func TestPodsFollowTheirTokens(t *testing.T) {
	w, img := withImage(t)
	exporter := w.startPod(img, "exporter", w.exporterSpec())
	// These flags name no namespace, so that of the Lease comes from the account's folder.
	sidecar := w.startPod(img, "sidecar", w.sidecarSpec("aws-ebs"))
	class := w.Class("standard").Create()
	before, _ := w.Claim("before", class).Bind()
	exporter.waitBound(class.Name, 1)

	old := []token{exporter.token, sidecar.token}
	exporter.project()
	sidecar.project()
	// The kubelet too leaves an old token minutes to live.
	w.waitRenewalWith(sidecar.token)
	w.revoke(old...)
	// A watch outlives the token that opened it.
	exporter.service.disconnect()
	sidecar.service.disconnect()

	after, _ := w.Claim("after", class).Bind()
	exporter.waitBound(class.Name, 2)
	exporter.waitProbes()
	w.Delete(before, after)
	w.WaitEmpty()
	exporter.terminate()
	sidecar.terminate()
}

func TestSIGTERMHandsTheLeaseOver(t *testing.T) {
	t.Parallel()
	for driver, moreArgs := range map[string][]string{
		"hcloud": nil,
		// With --leader-election it takes the gate, as it does for csi-provisioner.
		"aws-ebs": {"--feature-gates=ReleaseLeaderElectionOnExit=true"},
	} {
		t.Run(driver, func(t *testing.T) {
			w, img := withImage(t)
			spec, class := w.sidecarSpec(driver, moreArgs...), w.Class("standard").Create()
			first := w.startPod(img, "first", spec)
			w.Claim("before", class).Bind()
			second := w.startPod(img, "second", spec)
			second.eventually("stands by", func() error {
				return harness.Expect(strings.Contains(second.logs(), "to acquire leader lease"), "its log does not say so")
			})

			lease := w.Lease()
			w.Refresh(lease)
			first.terminate()
			// A Lease that expires goes straight from one holder to the next.
			if got, want := w.holdersUntil(lease, second.name), []string{first.name, "", second.name}; !slices.Equal(got, want) {
				t.Errorf("the Lease was held by %q, want %q", got, want)
			}
			w.Claim("after", class).Bind()
		})
	}
}

// holdersUntil follows a Lease from the given version until a pod has it, and returns the pods that held it in turn.
func (w world) holdersUntil(lease *coordinationv1.Lease, last string) []string {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), harness.Timeout)
	defer cancel()
	changes, err := w.Cluster.Clientset().CoordinationV1().Leases(lease.Namespace).Watch(ctx, metav1.SingleObject(lease.ObjectMeta))
	w.Must(err)
	defer changes.Stop()
	var holders []string
	for {
		host, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
		if holders = slices.Compact(append(holders, host)); host == last {
			return holders
		}
		var watching bool
		lease, watching = (<-changes.ResultChan()).Object.(*coordinationv1.Lease)
		w.Want(watching, "%s never got the Lease; it was held by %q", last, holders)
	}
}
