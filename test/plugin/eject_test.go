package plugin_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

type ejection struct {
	Unsettled, Retained []struct{ Name string }
	SavedTo             string
}

func TestEjectReleasesSourcesOnceOurSidecarIsGone(t *testing.T) {
	o := start(t, "--leader-election")
	source, _, live := o.inUse("source")
	const theirs = "example.com/backup"
	o.Update(source, func() { source.Finalizers = append(source.Finalizers, theirs) })
	call := o.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume, Stage: sampledriver.AfterEffect})
	clone := o.Claim("clone", o.class).CloneOf(source).Create()
	call.Wait(1)
	protected := func() bool {
		o.Refresh(source)
		return slices.Contains(source.Finalizers, ledgerv1.SourceFinalizer)
	}

	eject := []string{"eject", "--driver", o.DriverName}
	o.run(append(eject, "--yes")...).want(1, "still the holder of the Lease")
	o.sidecar.Kill()
	o.editLease(upstreamLeads)
	o.run(append(eject, "--dry-run")...).want(0, "source   "+harness.VolumeName(clone)).without(live.Name)
	o.converse(nothing, "no", eject...).want(1)
	if !protected() {
		t.Fatal("the source was released without consent")
	}

	o.converse(nothing, "y", eject...).want(0, "released")
	if protected() || !slices.Contains(source.Finalizers, theirs) || metav1.HasAnnotation(source.ObjectMeta, ledgerv1.SourceAnnotation) {
		t.Errorf("want only our marks gone, got finalizers %v and annotations %v", source.Finalizers, source.Annotations)
	}
	o.run(append(eject, "-o", "json")...).want(0, `"volumeName": "`+harness.VolumeName(clone))
	o.wantVolumes(2)
}

func (o *operator) savedFiles() []string {
	o.t.Helper()
	files, err := filepath.Glob(filepath.Join(o.Dir, "volume-ledger-intents-*.yaml"))
	o.Must(err)
	return files
}

func TestEjectSavesWhatOnlyTheLedgerKnowsAndItComesBackHeld(t *testing.T) {
	o := start(t, longGrace)
	o.inUse("live")
	kept, orphan := o.retained("kept"), o.orphan("lost", ledgerv1.ReasonGracePeriod)
	o.sidecar.Kill()
	o.run("delete", orphan.Name, "--yes", "--timeout=0").want(0)

	got := decode[ejection](o.ofDriver("eject", "-n", "default", "-o", "json").want(0, "all namespaces").without("is settled"))
	if len(got.Unsettled) != 1 || got.Unsettled[0].Name != orphan.Name || len(got.Retained) != 1 || got.Retained[0].Name != kept.Name {
		t.Fatalf("eject lists %+v, want the orphan and the retained volume", got)
	}
	file := filepath.Join(o.Dir, got.SavedTo)
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 || !slices.Equal(o.savedFiles(), []string{file}) {
		t.Fatalf("want one private file, got %v: %v, %v", o.savedFiles(), info, err)
	}

	o.Kubectl("delete", "volumeintents", "--field-selector", "spec.driver="+o.DriverName)
	o.Kubectl("apply", "-f", file)
	o.StartSidecar()
	o.WaitFor(orphan, "is held", func() bool { return orphan.Status.Reason == ledgerv1.ReasonImported })
	o.WaitFor(kept, "has been reconciled", func() bool { return kept.Status.Phase != ledgerv1.PhasePending })
	if orphan.Spec.Order != nil || orphan.Status.RefusedOrder != nil || kept.Spec.HeldAs != ledgerv1.ReasonImported {
		t.Errorf("want both held and no order, got %+v and %+v", orphan, kept)
	}
	o.Driver.WantNoMoreCalls(sampledriver.DeleteVolume)
	o.run("restore", "pvc/kept", "--claim", "kept", "--yes").want(0)
	o.wantRestored("kept", kept.Spec.VolumeHandle)
	o.Driver.WantIntact(kept.Spec.VolumeHandle)
	o.wantVolumes(3)
}

func TestEjectWritesAFileOnlyWhenItShould(t *testing.T) {
	o := start(t)
	eject := []string{"eject", "--driver", o.DriverName}
	_, pv, live := o.inUse("live")
	o.run("hold", live.Name, "--yes").want(0)
	o.run(eject...).want(0, "nothing to save", "reclaim policy of PersistentVolume "+pv.Name)
	kept := o.retained("kept")
	o.run(append(eject, "--dry-run")...).want(0, kept.Name, kept.Spec.VolumeHandle)
	if files := o.savedFiles(); len(files) > 0 {
		t.Errorf("eject wrote %v", files)
	}

	const original = "the only copy"
	mine := o.save("mine.yaml", original)
	o.run(append(eject, "--save", mine)...).want(1, "file exists", "--save")
	if content, err := os.ReadFile(mine); err != nil || string(content) != original {
		t.Errorf("the file now has %q: %v", content, err)
	}
}

func TestThePrintedCommandBringsBackAnIntentTooLargeToApply(t *testing.T) {
	o := start(t)
	kept := o.retained("kept")
	o.sidecar.Kill()
	options := []string{strings.Repeat("x", 300<<10)}
	o.Update(kept, func() {
		kept.Spec.Current = &ledgerv1.Current{Template: &ledgerv1.Template{AccessModes: kept.Spec.Template.AccessModes, VolumeMode: corev1.PersistentVolumeFilesystem, MountOptions: options}}
	})

	file := filepath.Join(o.Dir, "large.yaml")
	o.ofDriver("eject", "--save", file).want(0, "kubectl create -f "+file)
	o.DeleteAndWait(kept)
	o.Kubectl("create", "-f", file)
	if o.Refresh(kept); !slices.Equal(kept.Spec.Current.Template.MountOptions, options) {
		t.Error("the intent did not come back whole")
	}
}
