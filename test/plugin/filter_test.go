package plugin_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
)

func TestAnExplicitNamespaceNarrowsEveryFilter(t *testing.T) {
	o := start(t, audit)
	_, inBilling := o.otherTeam()
	claim, pv := o.Claim("db", o.class).With(inBilling).BindAndFill()
	theirs, ours := o.DeleteRetained(claim, pv), o.retained("data")
	untracked := o.untracked(1)[0]
	filter := func(verb string, more ...string) reply {
		return o.run(append([]string{verb, "--driver", o.DriverName, "--reason", "Retained,Untracked", "-o", "json"}, more...)...)
	}

	filter("forget", "--dry-run").want(0).wantResults(map[string]string{ours.Name: "Planned", theirs.Name: "Planned", untracked.Name: "Planned"})
	for verb, result := range map[string]string{"forget": "Planned", "restore": "Planned", "hold": "Planned", "release": "Unchanged", "retry": "Failed"} {
		filter(verb, "--dry-run", "-n", o.Namespace).wantResults(map[string]string{ours.Name: result})
	}
	all := decode[status](o.ofDriver("status", "-n", o.Namespace, "-o", "json").want(0, "all namespaces"))
	if got := all.Drivers[0].Phases["Retained"].Volumes; got != 2 {
		t.Errorf("status counts %d retained volumes, want both", got)
	}

	filter("delete", "--yes", "-n", o.Namespace).want(0).wantResults(map[string]string{ours.Name: "Done"})
	o.wantVolumes(2)
	o.Driver.WantIntact(theirs.Spec.VolumeHandle)
}

func TestFiltersSkipAVolumeOnHold(t *testing.T) {
	o := start(t)
	held, other := o.retained("held"), o.retained("other")
	o.run("hold", held.Name, "--yes").want(0)
	o.run("explain", held.Name).want(0, "Retained, on hold", "release "+held.Name)
	o.ofDriver("status").want(0, "ON HOLD")
	o.run("restore", held.Name, "--dry-run").want(0, "HOLD ", " true ")
	o.run("delete", held.Name, "--yes").want(1, "`release` it first")

	filter := []string{"--driver", o.DriverName, "--reason", "Retained", "-o", "json"}
	for _, verb := range []string{"forget", "restore"} {
		o.run(append([]string{verb, "--dry-run"}, filter...)...).want(0).wantResults(map[string]string{held.Name: "Skipped", other.Name: "Planned"})
	}
	o.run(append([]string{"delete", "--yes"}, filter...)...).want(0, "an operator holds it").wantResults(map[string]string{held.Name: "Skipped", other.Name: "Done"})
	o.Driver.WantIntact(held.Spec.VolumeHandle)

	o.run("release", held.Name, "--yes").want(0, "the volume stays")
	o.run("delete", held.Name, "--yes").want(0)
	o.wantVolumes(0)
}

func TestAVolumeIsShownAndFoundByItsLastClaim(t *testing.T) {
	o := start(t)
	billing, inBilling := o.otherTeam()
	first, pv, in := o.inUse("first")
	o.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimRetain)
	o.DeleteAndWait(first)
	gold := o.Class("gold").Create()
	o.Update(pv, func() { pv.Spec.ClaimRef, pv.Spec.StorageClassName = nil, gold.Name })
	last, _ := o.Claim("db", gold).With(inBilling).For(pv).Bind()
	o.WaitFor(in, "knows the new claim", func() bool { return pvspec.Last(&in.Spec).Claim.UID == last.UID })
	in = o.DeleteRetained(last, pv)

	o.run("explain", "pvc/db", "-n", billing).want(0, billing+"/db (does not exist)", gold.Name)
	o.run("delete", "pvc/first", "--yes").want(1, "no volume had it as its last claim")
	o.ofDriver("delete", "--reason", "Retained", "-n", o.Namespace, "--yes").want(0, "Nothing to do")
	o.ofDriver("delete", "--reason", "Retained", "-n", billing, "--dry-run").want(0, billing+"/db")
	o.Driver.WantIntact(in.Spec.VolumeHandle)

	o.run("restore", in.Name, "--yes").want(0, "reserved for claim "+billing+"/db")
	o.run("restore", in.Name, "--claim", "db", "--yes").want(0, "claim "+billing+"/db is bound")
}
