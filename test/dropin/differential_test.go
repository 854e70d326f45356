package dropin_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// setup is one command line on one kind of driver, and the claims to try on it.
type setup struct {
	name  string
	flags []string
	// driver is the driver's name, if that matters.
	driver       string
	capabilities sampledriver.Capabilities
	// prepare runs once, while csi-provisioner serves the driver.
	prepare func(w world) []claimCase
}

// claimCase is one claim, and what csi-provisioner is known to do with it.
type claimCase struct {
	claim harness.ClaimBuilder
	end   end
}

type end int

const (
	provisioned end = iota
	refused
	leftToPopulator
)

// outcome is what the driver and the cluster saw of one claim.
type outcome struct {
	Create []*csi.CreateVolumeRequest
	PV     *corev1.PersistentVolume
	Delete []*csi.DeleteVolumeRequest
}

// TestDifferential gives the same classes and claims to csi-provisioner and then to ours, on one driver.
func TestDifferential(t *testing.T) {
	binary := harness.UpstreamProvisioner.Path(t)
	t.Parallel()
	for _, s := range setups() {
		t.Run(s.name, func(t *testing.T) {
			w := newWorld(t)
			w.StartDriver(sampledriver.Config{
				Name: s.driver, Capabilities: s.capabilities,
				NodeID: w.Name("b"), NodeTopology: map[string]string{w.ZoneKey(): "b"},
				VolumeContext: map[string]string{"pool": "main"},
			})
			options := harness.SidecarOptions{
				Binary: binary,
				Flags:  append([]string{"--kube-api-qps=100", "--retry-interval-max=5s"}, s.flags...),
				Env:    []string{"NODE_NAME=" + w.Name("b")},
			}
			sidecar := w.StartSidecarWith(options)
			cases := s.prepare(w)
			// A fresh process cannot have missed any of what was prepared.
			sidecar = sidecar.Restart()
			theirs := w.runCases(cases)
			sidecar.Kill()

			options.Binary = ""
			w.StartSidecarWith(options)
			ours := w.runCases(cases)
			for i, c := range cases {
				t.Run(c.claim.Object().Name, func(t *testing.T) {
					if diff := cmp.Diff(theirs[i], ours[i], protocmp.Transform()); diff != "" {
						t.Errorf("-csi-provisioner +ours:\n%s", diff)
					}
				})
			}
		})
	}
}

// runCases takes each claim through its whole life.
func (w world) runCases(cases []claimCase) []outcome {
	w.t.Helper()
	claims, outcomes := make([]*corev1.PersistentVolumeClaim, len(cases)), make([]outcome, len(cases))
	for i, c := range cases {
		claims[i] = c.claim.Create()
	}
	for i, c := range cases {
		switch c.end {
		case provisioned:
			outcomes[i].PV = w.waitPV(claims[i])
		case refused:
			w.wantRefused(claims[i])
		case leftToPopulator:
			w.WaitEvent(claims[i], "Provisioning", "populator")
			w.wantUntouched(claims[i])
		}
	}
	for _, claim := range claims {
		w.Delete(claim)
	}
	for i, claim := range claims {
		w.WaitGone(claim)
		if pv := outcomes[i].PV; pv != nil && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
			w.WaitGone(pv)
		}
	}
	history, err := w.Driver.History()
	w.Must(err)
	for i, claim := range claims {
		outcomes[i] = w.normalized(claim, outcomes[i].PV, history)
	}
	return outcomes
}

// waitPV returns a claim's PV once the controllers that also write to it are done.
func (w world) waitPV(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	w.t.Helper()
	pv := w.WaitBound(claim)
	w.WaitFinalizer(pv, "kubernetes.io/pv-protection", true)
	w.WaitFinalizer(pv, harness.PVFinalizer, pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete)
	return pv
}

// identityStart is the start time and random number in a PV's provisioner identity.
var identityStart = regexp.MustCompile(`"\d{13}-\d{1,4}-`)

// normalized replaces what must differ between two runs: the claim's UID, the volume's ID,
// the provisioner's identity, and what the API server stamps on a PV.
func (w world) normalized(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume, history []sampledriver.Call) outcome {
	w.t.Helper()
	uid := string(claim.UID)
	short := strings.ReplaceAll(uid, "-", "")[:shortUID]
	pairs := []string{uid, "UID", short, "SHORT-UID"}
	history = slices.DeleteFunc(slices.Clone(history), func(call sampledriver.Call) bool {
		return !strings.Contains(call.Name, uid) && !strings.Contains(call.Name, short)
	})
	for _, call := range history {
		for _, volume := range call.Created {
			pairs = append(pairs, volume.ID, "HANDLE")
		}
	}
	rewrite := func(data []byte, err error) []byte {
		w.Must(err)
		return []byte(identityStart.ReplaceAllString(strings.NewReplacer(pairs...).Replace(string(data)), `"START-`))
	}

	var o outcome
	for _, call := range history {
		request := proto.Clone(call.Request)
		w.Must(protojson.Unmarshal(rewrite(protojson.Marshal(request)), request))
		switch request := request.(type) {
		case *csi.CreateVolumeRequest:
			o.Create = append(o.Create, request)
		case *csi.DeleteVolumeRequest:
			o.Delete = append(o.Delete, request)
		}
	}
	// csi-provisioner repeats a call when it sees a claim or PV again before its own write.
	o.Create = slices.CompactFunc(o.Create, func(a, b *csi.CreateVolumeRequest) bool { return proto.Equal(a, b) })
	o.Delete = slices.CompactFunc(o.Delete, func(a, b *csi.DeleteVolumeRequest) bool { return proto.Equal(a, b) })
	if pv == nil {
		return o
	}
	w.Want(len(o.Create) > 0, "no call was found for claim %s", claim.Name)
	w.Must(json.Unmarshal(rewrite(json.Marshal(pv)), &o.PV))
	o.PV.UID, o.PV.ResourceVersion, o.PV.CreationTimestamp, o.PV.ManagedFields = "", "", metav1.Time{}, nil
	o.PV.Status.LastPhaseTransitionTime = nil
	if ref := o.PV.Spec.ClaimRef; ref.ResourceVersion != "" {
		ref.ResourceVersion = "VERSION"
	}
	slices.Sort(o.PV.Finalizers)
	// csi-provisioner writes the expressions of a term in no fixed order.
	if affinity := o.PV.Spec.NodeAffinity; affinity != nil {
		for _, term := range affinity.Required.NodeSelectorTerms {
			slices.SortFunc(term.MatchExpressions, func(a, b corev1.NodeSelectorRequirement) int { return strings.Compare(a.Key, b.Key) })
		}
	}
	return o
}
