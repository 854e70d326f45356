package plugin_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestNoCommandReadsABatchOneByOne(t *testing.T) {
	const batch = 20
	o := withoutSidecar(t)
	o.StartDriver(sampledriver.Config{})
	o.class = o.Class("standard").WaitForConsumer().Create()
	var source *corev1.PersistentVolumeClaim
	for i := range batch {
		handle := o.Driver.AddVolume(sampledriver.Volume{}).ID
		o.Create(&harness.Intent{ObjectMeta: metav1.ObjectMeta{Name: o.Name(fmt.Sprint("found-", i))}, Spec: ledgerv1.IntentSpec{
			Driver: o.DriverName, Origin: ledgerv1.OriginAudit, RecordedAt: metav1.NowMicro(), VolumeHandle: handle,
			Size: resource.MustParse("1Gi"), ReclaimPolicy: corev1.PersistentVolumeReclaimRetain,
		}})
		source = o.Claim(fmt.Sprint("source-", i), o.class).
			Annotate("volume.kubernetes.io/storage-provisioner", o.DriverName).Annotate(ledgerv1.SourceAnnotation, "uid").Annotate("team", "shop").
			With(func(claim *corev1.PersistentVolumeClaim) { claim.Finalizers = []string{ledgerv1.SourceFinalizer} }).Create()
	}

	var mu sync.Mutex
	gets := map[string]int{}
	api := proxy.StartAPI(t, o.Cluster.Kubeconfig())
	api.Intercept(func(_ context.Context, stage proxy.Stage, r proxy.Request) error {
		mu.Lock()
		defer mu.Unlock()
		if stage == proxy.Before && r.Verb == "get" && r.Resource != "" {
			gets[r.Resource]++
		}
		return nil
	})
	o.kubeconfig = api.Kubeconfig
	o.ofDriver("status").want(0)
	o.ofDriver("eject", "--yes").want(0, fmt.Sprint(batch, " done"))
	order := []string{"delete", "--driver", o.DriverName, "--reason", "Untracked", "--yes"}
	o.run(append(order, "--timeout=1s")...).want(1, fmt.Sprint(batch, " unfinished"))
	mu.Lock()
	if diff := cmp.Diff(map[string]int{}, gets); diff != "" {
		t.Errorf("objects were read one by one (-want +got):\n%s", diff)
	}
	mu.Unlock()
	if o.Refresh(source); source.Annotations["team"] != "shop" || metav1.HasAnnotation(source.ObjectMeta, ledgerv1.SourceAnnotation) {
		t.Errorf("eject left the annotations %v", source.Annotations)
	}

	if diff := cmp.Diff([]string{"kubernetes.io/pvc-protection"}, source.Finalizers); diff != "" {
		t.Errorf("eject left other finalizers (-want +got):\n%s", diff)
	}

	o.interact(o.command(append(order, "--output=json")...), func() { o.StartSidecar() }, "", "for the sidecar.\n").want(0, `"Done"`)
	o.wantVolumes(0)
}
