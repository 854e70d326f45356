package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

// afterStart lets a peak include the work that follows the first listing.
const afterStart = 3 * time.Second

// memory measures a start beside the volumes of another driver. The controller
// manager is stopped, since it would only take minutes to look at them.
func (b bench) memory() {
	n, large := b.size(20000), b.size(500)
	cluster := b.startCluster(harness.Options{})
	cluster.Process(controlplane.ControllerManager).Kill()
	shared := b.newRun(cluster, ours)
	shared.seedOtherDriver(n)

	b.alternate(cluster, b.pairs, func(r *run) {
		r.launch()
		claim := r.plain("probe").Annotate(provisionerAnnotation, r.DriverName).Create()
		r.until("the sidecar serves a claim", slowPoll, func() bool {
			return cluster.Client.Get(r.t.Context(), client.ObjectKey{Name: harness.VolumeName(claim)}, &corev1.PersistentVolume{}) == nil
		})
		r.pause(afterStart)
		r.record(r.peakMiB(r.sidecar.Process), "memory: sidecar's peak beside %d claims and PVs of another driver, MiB", n)
	})
	b.table.flush()

	// They are next to each other in a listing, which is the worst case for one that reads pages.
	padding := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{"example.com/padding":%q}}}`, strings.Repeat("x", 250_000)))
	b.inParallel(large, func(ctx context.Context, i int) error {
		return cluster.Client.Patch(ctx, shared.otherDriversClaim(i).Object(), padding)
	})
	for range b.pairs {
		shared.record(shared.runExporter().peakMiB, "memory: exporter's peak with %d claims, %d of them with 250 kB of annotations, MiB", n, large)
	}
	shared.record(float64(shared.exporterPod().Containers[0].Resources.Limits.Memory().Value())/mebibyte, "memory: exporter's limit in the chart, MiB")
}
