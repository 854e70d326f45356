// Package plugin_test runs the plugin's binary as an operator would, against a
// real control plane and sidecar, and judges by what the backend holds.
package plugin_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const (
	precious   = "the only copy"
	holdPolicy = "--orphan-policy=Hold"
	audit      = "--audit-interval=1s"
	longGrace  = "--orphan-grace-period=1h"
)

func TestMain(m *testing.M) { harness.Main(m, harness.Options{}) }

// operator is a person at a terminal, in one world.
type operator struct {
	*harness.World
	t          *testing.T
	sidecar    *harness.Sidecar
	class      *storagev1.StorageClass
	kubeconfig string
}

func start(t *testing.T, sidecarFlags ...string) *operator {
	t.Helper()
	return startWith(t, sampledriver.Config{Capabilities: sampledriver.Capabilities{Clone: true, List: true}}, sidecarFlags...)
}

func startWith(t *testing.T, driver sampledriver.Config, sidecarFlags ...string) *operator {
	t.Helper()
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(driver)
	return &operator{World: w, t: t, sidecar: w.StartSidecar(sidecarFlags...), class: w.Class("standard").Create()}
}

// orphan deletes a claim, and restarts the sidecar, while the driver is making its volume.
func (o *operator) orphan(name string, reason ledgerv1.Reason) *harness.Intent {
	o.t.Helper()
	reply := o.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume, Stage: sampledriver.AfterEffect, Count: 1})
	claim := o.Claim(name, o.class).Create()
	reply.Wait(1)
	o.DeleteAndWait(claim)
	// A sidecar whose cache still had the claim would give the volume a PV.
	o.sidecar = o.sidecar.Restart()
	reply.Release()
	return o.WaitIntentWhere(claim, "is an orphan with a handle", func(in *harness.Intent) bool {
		return in.Status.Reason == reason && in.Spec.VolumeHandle != ""
	})
}

// inUse binds a claim and puts data on its volume.
func (o *operator) inUse(name string) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume, *harness.Intent) {
	o.t.Helper()
	claim, pv := o.Claim(name, o.class).Bind()
	o.Driver.WriteData(pv.Spec.CSI.VolumeHandle, precious)
	return claim, pv, o.WaitIntent(claim, ledgerv1.PhaseBound)
}

// retained is a volume with data whose claim and PV were deleted under the policy Retain.
func (o *operator) retained(name string) *harness.Intent {
	o.t.Helper()
	return o.retain(o.inUse(name))
}

func (o *operator) retain(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume, in *harness.Intent) *harness.Intent {
	o.t.Helper()
	o.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimRetain)
	o.WaitFor(in, "knows the policy", func() bool { return in.Spec.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain })
	o.DeleteAndWait(claim, pv)
	o.WaitFor(in, "is Retained", func() bool { return in.Status.Phase == ledgerv1.PhaseRetained })
	return in
}

// lose removes a PV by force while no sidecar runs, and waits for the next one to notice.
func (o *operator) lose(pv *corev1.PersistentVolume, in *harness.Intent) {
	o.t.Helper()
	o.sidecar.Kill()
	o.removeByForce(pv)
	o.sidecar = o.sidecar.Restart()
	o.WaitFor(in, "has lost its PV", func() bool { return in.Status.Reason == ledgerv1.ReasonPersistentVolumeLost })
}

func (o *operator) removeByForce(pv *corev1.PersistentVolume) {
	o.t.Helper()
	o.Delete(pv)
	o.StripFinalizers(pv)
	o.WaitGone(pv)
}

// otherTeam makes a second namespace, and returns the edit that moves a claim there.
func (o *operator) otherTeam() (string, func(*corev1.PersistentVolumeClaim)) {
	o.t.Helper()
	name := o.Name("billing")
	o.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	return name, func(claim *corev1.PersistentVolumeClaim) { claim.Namespace = name }
}

// untracked puts volumes on the backend, and waits for the audit, which must be on, to record them.
func (o *operator) untracked(count int) (found []harness.Intent) {
	o.t.Helper()
	for range count {
		if _, err := o.Driver.PlantVolume(sampledriver.Volume{}); err != nil {
			o.t.Fatal(err)
		}
	}
	o.Eventually("the audit has found the volumes", func() error {
		found = slices.DeleteFunc(o.Intents(), func(in harness.Intent) bool { return in.Status.Reason != ledgerv1.ReasonUntracked })
		return harness.Expect(len(found) == count, "it has found %d", len(found))
	})
	return found
}

// reply is what the plugin printed, and how it ended.
type reply struct {
	t              *testing.T
	args           []string
	stdout, stderr string
	status         int
}

// command runs in the world's folder, with a kubeconfig that is set to the world's namespace.
func (o *operator) command(args ...string) *exec.Cmd {
	o.t.Helper()
	cmd, err := o.Cluster.Command(o.t.Context(), "kubectl-volumeledger", args...)
	if err != nil {
		o.t.Fatal(err)
	}
	if o.kubeconfig == "" {
		config, err := clientcmd.LoadFromFile(o.Cluster.Kubeconfig())
		if err != nil {
			o.t.Fatal(err)
		}
		config.Contexts[config.CurrentContext].Namespace, o.kubeconfig = o.Namespace, filepath.Join(o.Dir, "operator.kubeconfig")
		if err := clientcmd.WriteToFile(*config, o.kubeconfig); err != nil {
			o.t.Fatal(err)
		}
	}
	cmd.Dir, cmd.Env = o.Dir, append(cmd.Env, "KUBECONFIG="+o.kubeconfig)
	return cmd
}

// run gives the plugin no input.
func (o *operator) run(args ...string) reply {
	o.t.Helper()
	return o.capture(o.command(args...))
}

func (o *operator) capture(cmd *exec.Cmd) reply {
	o.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	return o.ended(cmd, cmd.Run(), &stdout, &stderr)
}

func (o *operator) ended(cmd *exec.Cmd, err error, stdout, stderr *bytes.Buffer) reply {
	o.t.Helper()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		o.t.Fatal(err)
	}
	r := reply{o.t, cmd.Args[1:], stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	o.t.Logf("$ %s\n%s%s", strings.Join(r.args, " "), r.stdout, r.stderr)
	return r
}

// converse waits for the plugin's question, lets the world move on, and then answers.
func (o *operator) converse(meanwhile func(), answer string, args ...string) reply {
	o.t.Helper()
	return o.interact(o.command(args...), meanwhile, answer+"\n", "[y/N] ", "data included: ")
}

// interact calls meanwhile, and then types the input, once standard error ends in one of the cues.
func (o *operator) interact(cmd *exec.Cmd, meanwhile func(), input string, cues ...string) reply {
	o.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout = &stdout
	keyboard, inErr := cmd.StdinPipe()
	pipe, outErr := cmd.StderrPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		o.t.Fatal(err)
	}
	screen := bufio.NewReader(pipe)
	for !slices.ContainsFunc(cues, func(cue string) bool { return strings.HasSuffix(stderr.String(), cue) }) {
		next, err := screen.ReadByte()
		if err != nil {
			o.ended(cmd, cmd.Wait(), &stdout, &stderr)
			o.t.Fatalf("the plugin never printed any of %q", cues)
		}
		stderr.WriteByte(next)
	}
	meanwhile()
	if input != "" {
		_, inErr = io.WriteString(keyboard, input)
	}
	_, outErr = io.Copy(&stderr, screen)
	return o.ended(cmd, errors.Join(inErr, outErr, cmd.Wait()), &stdout, &stderr)
}

func nothing() {}

// want checks the exit status, and that each fragment was printed.
func (r reply) want(status int, fragments ...string) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%q exited with %d, want %d", r.args, r.status, status)
	}
	for _, fragment := range fragments {
		if !strings.Contains(r.stdout+r.stderr, fragment) {
			r.t.Errorf("%q did not print %q", r.args, fragment)
		}
	}
	return r
}

func (r reply) without(fragments ...string) reply {
	r.t.Helper()
	for _, fragment := range fragments {
		if strings.Contains(r.stdout+r.stderr, fragment) {
			r.t.Errorf("%q printed %q", r.args, fragment)
		}
	}
	return r
}

func decode[Report any](r reply) (report Report) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &report); err != nil {
		r.t.Fatalf("the output of %q is not JSON alone: %v", r.args, err)
	}
	return report
}

// wantUntouched fails if anyone has written to the intents' specs.
func (o *operator) wantUntouched(intents ...*harness.Intent) {
	o.t.Helper()
	for _, was := range intents {
		is := was.DeepCopy()
		if o.Refresh(is); is.UID != was.UID || is.Generation != was.Generation {
			o.t.Errorf("intent %s was changed to %+v", was.Name, is.Spec)
		}
	}
}

// wantVolumes checks the backend at once: when the plugin says that it is done, it must be.
func (o *operator) wantVolumes(count int) {
	o.t.Helper()
	if volumes := o.Driver.Volumes(); len(volumes) != count {
		o.t.Fatalf("the backend holds %d volumes, want %d", len(volumes), count)
	}
}
