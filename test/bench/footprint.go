package main

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/process"
)

const provisionerAnnotation = "volume.kubernetes.io/storage-provisioner"

func (r *rig) proc(p *process.Process) procfs.Proc {
	proc, err := procfs.NewProc(p.PID())
	r.must(err)
	return proc
}

// peakMiB is the most memory that a process has had resident.
func (r *rig) peakMiB(sidecar *harness.Sidecar) float64 {
	status, err := r.proc(sidecar.Process).NewStatus()
	r.must(err)
	return float64(status.VmHWM) / (1 << 20)
}

func (r *rig) cpu(p *process.Process) time.Duration {
	stat, err := r.proc(p).Stat()
	r.must(err)
	return time.Duration(stat.CPUTime() * float64(time.Second))
}

func (r *rig) controlPlaneCPU() (total time.Duration) {
	for _, component := range []controlplane.Component{controlplane.Etcd, controlplane.APIServer, controlplane.ControllerManager} {
		total += r.cpu(r.Cluster.Process(component))
	}
	return total
}

// neighbours measures a start beside the volumes of another driver. The
// controller manager is stopped, since it would only take minutes to look at them.
func (b *bench) neighbours() ([]row, error) {
	n := 2 * b.volumes
	peak := row{figure: fmt.Sprintf("Peak memory beside %d claims and PVs of another driver, MiB", n)}
	err := b.on(harness.Options{}, func(r *rig) {
		r.Cluster.Process(controlplane.ControllerManager).Kill()
		r.inParallel(n, r.createNeighbour)
		for pair := range b.pairs {
			for _, s := range b.sides(pair) {
				sidecar := r.launch(s)
				r.awaitService()
				r.pause(5 * time.Second)
				peak.add(s, r.peakMiB(sidecar))
				sidecar.Kill()
			}
		}
	})
	return []row{peak}, err
}

// awaitService returns once the sidecar has made a PV, which shows that it is up.
func (r *rig) awaitService() {
	r.serial++
	claim := r.Claim(fmt.Sprintf("probe-%d", r.serial), r.class).Annotate(provisionerAnnotation, r.DriverName).Create()
	r.until("the sidecar serves a claim", func() bool {
		return r.Cluster.Client.Get(r.t.Context(), client.ObjectKey{Name: harness.VolumeName(claim)}, &corev1.PersistentVolume{}) == nil
	})
}

func (r *rig) createNeighbour(ctx context.Context, i int) error {
	const driver = "neighbour.example.com"
	name := "pvc-" + string(uuid.NewUUID())
	claim := r.Claim(fmt.Sprintf("neighbour-%d", i), r.class).Annotate(provisionerAnnotation, driver).Annotate("pv.kubernetes.io/bind-completed", "yes").Object()
	claim.Namespace, claim.Spec.VolumeName = harness.SystemNamespace, name
	if err := r.Cluster.Client.Create(ctx, claim); err != nil {
		return err
	}
	return r.Cluster.Client.Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{pvspec.ProvisionedByAnnotation: driver}, Finalizers: []string{pvspec.Finalizer}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      claim.Spec.Resources.Requests,
			AccessModes:                   claim.Spec.AccessModes,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			ClaimRef:                      &corev1.ObjectReference{Kind: "PersistentVolumeClaim", APIVersion: "v1", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: "volume-of-" + name}},
		},
	})
}

// scale provisions volumes in bursts, and compares the first burst with the whole.
func (b *bench) scale() ([]row, error) {
	first := row{figure: fmt.Sprintf("Sidecar CPU per volume, first %d volumes, ms", b.claims)}
	all := row{figure: fmt.Sprintf("Sidecar CPU per volume, all %d volumes, ms", b.volumes)}
	peak := row{figure: fmt.Sprintf("Peak memory while provisioning %d volumes, MiB", b.volumes)}
	restarted := row{figure: fmt.Sprintf("Peak memory of a restart with %d volumes, MiB", b.volumes)}
	err := b.alternate(1, harness.Options{}, func(r *rig, s side) {
		sidecar := r.start(s, unthrottled...)
		before := r.cpu(sidecar.Process)
		perVolume := func(n int) float64 { return milliseconds(r.cpu(sidecar.Process)-before) / float64(n) }
		for done := 0; done < b.volumes; {
			n := min(b.claims, b.volumes-done)
			r.provision(n)
			r.settle()
			if done += n; done == n {
				first.add(s, perVolume(done))
			}
			progress("  %d volumes", done)
		}
		all.add(s, perVolume(b.volumes))
		peak.add(s, r.peakMiB(sidecar))

		sidecar = sidecar.Restart()
		r.provision(1)
		r.pause(5 * time.Second)
		restarted.add(s, r.peakMiB(sidecar))
	})
	return []row{first, all, peak, restarted}, err
}
