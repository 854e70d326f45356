package ebs_test

import (
	"fmt"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/test/flagsets"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/process"
)

const (
	ebsDriver harness.ExternalProgram = "EBS_DRIVER"

	driverName = "ebs.csi.aws.com"

	zoneA, zoneB, zoneC = region + "a", region + "b", region + "c"
)

// provisioner is the sidecar under test.
type provisioner string

const (
	ours     provisioner = "ledger-provisioner"
	upstream provisioner = "csi-provisioner"
)

// world is the driver, an EC2 account and a sidecar, with a node in each of three zones.
// The driver's name is fixed, so worlds take turns on the package's cluster.
type world struct {
	*harness.World
	t           *testing.T
	provisioner provisioner
	ec2         *ec2
	nodes       map[string]*corev1.Node // By zone.

	driverBinary string
	driver       *process.Process
	options      harness.SidecarOptions
	sidecar      *harness.Sidecar
}

// withEachProvisioner runs a scenario once for each sidecar.
func withEachProvisioner(t *testing.T, scenario func(*world)) {
	t.Helper()
	// A test whose subtests all skip would be shown as passed.
	ebsDriver.Path(t)
	findEC2Programs(t)
	for _, p := range []provisioner{ours, upstream} {
		t.Run(string(p), func(t *testing.T) { scenario(startWorld(t, p)) })
	}
}

// startWorld skips the test if a program is missing.
func startWorld(t *testing.T, p provisioner) *world {
	t.Helper()
	w := &world{t: t, provisioner: p, driverBinary: ebsDriver.Path(t), nodes: map[string]*corev1.Node{}}
	programs := findEC2Programs(t)
	if p == upstream {
		w.options.Binary = harness.UpstreamProvisioner.Path(t)
	}
	w.World = harness.New(t)
	w.DriverName = driverName
	w.ec2 = startEC2(t, w.World, programs)
	for _, zone := range []string{zoneA, zoneB, zoneC} {
		// The keys are those that the driver's node service reports.
		w.nodes[zone] = w.Node(zone).Topology("topology."+driverName+"/zone", zone).
			Topology(corev1.LabelTopologyZone, zone).Topology(corev1.LabelOSStable, "linux").Create()
	}

	chart := flagsets.Of("aws-ebs")
	values := flagsets.Values{Socket: filepath.Join(w.Dir, "csi.sock"), Namespace: harness.SystemNamespace}
	w.options.CSIAddress, w.options.StockTiming = values.Socket, true
	w.options.Flags, w.options.Env = chart.Args(values), chart.Environ(values)
	if p == ours {
		w.options.Flags = append(w.options.Flags, "--orphan-grace-period=1s")
	}
	w.startDriver()
	w.DeleteLease()
	w.startSidecar()
	return w
}

// startDriver runs the controller service as its chart does, in place of any that runs.
func (w *world) startDriver(extraFlags ...string) {
	w.t.Helper()
	if w.driver != nil {
		w.driver.Kill()
	}
	socket := w.options.CSIAddress
	args := []string{"controller", "--endpoint=unix://" + socket, "--batching=true", "--logging-format=text", "--user-agent-extra=helm", "--v=2"}
	w.driver = w.StartProcess(process.Spec{Path: w.driverBinary, Args: append(args, extraFlags...), Env: w.ec2.env})
	waitListening(w.World, "the driver", "unix", socket)
}

func (w *world) startSidecar() {
	w.t.Helper()
	if w.provisioner == upstream {
		// It would wait 15 seconds for its dead predecessor's term to end. Ours takes the Lease back at once.
		w.DeleteLease()
	}
	w.sidecar = w.StartSidecarWith(w.options)
}

// killInMidCreate calls start, and kills the sidecar once EC2 has made that many volumes of which it has not heard.
func (w *world) killInMidCreate(volumes int, start func()) {
	w.t.Helper()
	want := w.ec2.traffic().made + volumes
	defer w.ec2.holdNewVolumes()()
	start()
	w.Eventually(fmt.Sprintf("EC2 has made %d volumes", want), func() error {
		made := w.ec2.traffic().made
		return harness.Expect(made >= want, "it has made %d", made)
	})
	w.sidecar.Kill()
}

// interrupt stores a claim, and kills the sidecar once its volume is made.
func (w *world) interrupt(builder harness.ClaimBuilder) (claim *corev1.PersistentVolumeClaim) {
	w.t.Helper()
	w.killInMidCreate(1, func() { claim = builder.Create() })
	return claim
}
