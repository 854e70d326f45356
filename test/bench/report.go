package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

const (
	reportedDisks = 100_000
	// reportedAsYAML is about as many PVs as the limit for YAML allows.
	reportedAsYAML = 17_000
)

// report times the plugin on files as the AWS CLI and kubectl print them.
func (b bench) report() {
	dir := b.scratch()
	for _, n := range []int{b.size(reportedDisks / 10), b.size(reportedDisks)} {
		files := []string{"--disks", b.writeDisks(dir, n), "--pvs", b.writeList(dir, "pvs.json", `"apiVersion": "v1", "kind": "List", "items"`, n, func(i int) any { return ebsPV(i) })}
		b.runReport(fmt.Sprintf("%d disks and saved PVs", n), files...)
		if n == b.size(reportedDisks) {
			for _, format := range []string{"wide", "csv", "json", "yaml", "html"} {
				b.runReport(fmt.Sprintf("%d disks and saved PVs, -o %s", n, format), append(files, "-o", format)...)
			}
		}
	}

	n := b.size(reportedAsYAML)
	list := bytes.NewBufferString("apiVersion: v1\nitems:\n")
	for i := range n {
		item, err := yaml.Marshal([]*corev1.PersistentVolume{ebsPV(i)})
		b.must(err)
		list.Write(item)
	}
	list.WriteString("kind: List\n")
	pvs := filepath.Join(dir, "pvs.yaml")
	b.must(os.WriteFile(pvs, list.Bytes(), 0o600))
	b.runReport(fmt.Sprintf("%d disks, and as many PVs in %d MiB of YAML", n, list.Len()/mebibyte), "--disks", b.writeDisks(dir, n), "--pvs", pvs)
}

// reportLive takes the PVs from an API server. With no controller manager, they stay as they were stored.
func (b bench) reportLive() {
	n, cluster := b.size(reportedDisks), b.startCluster(harness.Options{NoChart: true})
	cluster.Process(controlplane.ControllerManager).Kill()
	b.inParallel(n, func(ctx context.Context, i int) error {
		pv := ebsPV(i)
		pv.ResourceVersion = ""
		return cluster.Client.Create(ctx, pv)
	})
	b.runReport(fmt.Sprintf("%d disks and live PVs", n), "--disks", b.writeDisks(b.scratch(), n), "--kubeconfig", cluster.Kubeconfig())
}

func (b bench) scratch() string {
	dir, err := os.MkdirTemp("", "report")
	b.must(err)
	b.t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func (b bench) runReport(what string, args ...string) {
	plugin := harness.Program(b.t, "kubectl-volumeledger")
	for range 3 {
		cmd := exec.CommandContext(b.t.Context(), plugin, slices.Concat([]string{"report"}, args)...)
		var stderr bytes.Buffer
		cmd.Stdout, cmd.Stderr = io.Discard, &stderr
		start := time.Now()
		if err := cmd.Run(); err != nil {
			b.t.Fatalf("report on %s: %v: %s", what, err, &stderr)
		}
		b.table.add("report: "+what+", seconds", ours, time.Since(start).Seconds())
		b.table.add("report: "+what+", peak MiB", ours, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024)
	}
}

// writeDisks leaves one disk in ten without a PV, and so one PV in ten without a disk.
func (b bench) writeDisks(dir string, n int) string {
	return b.writeList(dir, "disks.json", `"Volumes"`, n, func(i int) any { return ebsDisk(i + n/10) })
}

// writeList indents as both tools do. It keeps one item in memory at a time, since a child's peak memory starts at its parent's.
func (b bench) writeList(dir, name, field string, n int, item func(int) any) string {
	file, err := os.Create(filepath.Join(dir, name))
	b.must(err)
	out := bufio.NewWriter(file)
	fmt.Fprintf(out, "{\n    %s: [", field)
	for i := range n {
		encoded, err := json.MarshalIndent(item(i), "        ", "    ")
		b.must(err)
		fmt.Fprintf(out, "%s\n        %s", ","[:min(i, 1)], encoded)
	}
	fmt.Fprintln(out, "\n    ]\n}")
	b.must(out.Flush())
	b.must(file.Close())
	return file.Name()
}

var reportedAt = metav1.Date(2025, time.March, 4, 9, 12, 40, 0, time.UTC)

func ebsClaim(i int) (claim *corev1.PersistentVolumeClaim, pvName, handle string) {
	uid := fmt.Sprintf("%08x-7f3a-4c1e-9b52-0a859d0d78a0", i)
	claim = &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("team-", i%500), Name: fmt.Sprint("data-postgres-", i), UID: types.UID(uid)},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: new("gp3"), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(int64(1+i%900)<<30, resource.BinarySI)}},
		},
	}
	return claim, "pvc-" + uid, fmt.Sprintf("vol-%017x", i)
}

// ebsPV has the fields of one that csi-provisioner made and csi-attacher attached.
func ebsPV(i int) *corev1.PersistentVolume {
	claim, name, handle := ebsClaim(i)
	pv := provisioned(claim, name, "ebs.csi.aws.com", handle)
	pv.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolume"}
	pv.UID, pv.ResourceVersion, pv.CreationTimestamp = claim.UID, "53017", reportedAt
	pv.Finalizers = append(pv.Finalizers, "kubernetes.io/pv-protection", "external-attacher/ebs-csi-aws-com")
	pv.Annotations["volume.kubernetes.io/provisioner-deletion-secret-name"], pv.Annotations["volume.kubernetes.io/provisioner-deletion-secret-namespace"] = "", ""
	pv.Spec.VolumeMode, pv.Spec.CSI.FSType = new(corev1.PersistentVolumeFilesystem), "ext4"
	pv.Spec.CSI.VolumeAttributes = map[string]string{"storage.kubernetes.io/csiProvisionerIdentity": "1705401468994-2380-ebs.csi.aws.com"}
	pv.Spec.NodeAffinity = harness.ZoneAffinity(corev1.LabelTopologyZone, "us-east-1a")
	pv.Status = corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound, LastPhaseTransitionTime: &reportedAt}
	return pv
}

// ebsDisk is attached, but for one in five.
func ebsDisk(i int) any {
	claim, name, handle := ebsClaim(i)
	type tag struct{ Key, Value string }
	disk := map[string]any{
		"VolumeId": handle, "Size": 1 + i%900, "VolumeType": "gp3", "Iops": 3000, "Throughput": 125, "AvailabilityZone": "us-east-1a", "SnapshotId": "",
		"CreateTime": reportedAt, "Encrypted": true, "MultiAttachEnabled": false, "State": "available", "Attachments": []string{},
		"Tags": []tag{
			{"CSIVolumeName", name}, {"ebs.csi.aws.com/cluster", "true"}, {"kubernetes.io/created-for/pv/name", name},
			{"kubernetes.io/created-for/pvc/name", claim.Name}, {"kubernetes.io/created-for/pvc/namespace", claim.Namespace},
		},
	}
	if i%5 != 0 {
		disk["State"], disk["Attachments"] = "in-use", []map[string]any{{
			"AttachTime": reportedAt, "Device": "/dev/xvdaa", "InstanceId": "i-0ece8ecd51efa694a", "State": "attached", "VolumeId": handle, "DeleteOnTermination": false,
		}}
	}
	return disk
}
