package e2e_test

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

const backendPassword = "correct-horse-battery"

var backendLogin = map[string]string{"password": backendPassword}

// worldWithLogin has a driver that answers nothing without the secret, and a class that names that secret.
func worldWithLogin(t *testing.T) (*harness.World, *corev1.Secret, harness.ClassBuilder) {
	w := harness.New(t)
	// Only a known driver has its orphans deleted in spite of a secret.
	w.StartDriver(sampledriver.Config{Name: w.Namespace + ".rbd.csi.ceph.com", Backend: sampledriver.Backend{Secret: backendLogin, Modes: sampledriver.Modes{SecretsFirst: true}}})
	return w, w.CreateSecret("login", backendLogin), w.Class("standard").Secret("provisioner", "login")
}

func TestEverySecretKindAndTokenReachesItsPlace(t *testing.T) {
	t.Parallel()
	w, _, _ := worldWithLogin(t)
	w.StartSidecar()
	const prefix = "csi.storage.k8s.io/"
	annotated := func(pv *corev1.PersistentVolume, stem string) *corev1.SecretReference {
		stem = "volume.kubernetes.io/" + stem + "-secret-"
		return &corev1.SecretReference{Namespace: pv.Annotations[stem+"namespace"], Name: pv.Annotations[stem+"name"]}
	}
	provision := func(name string, parameters map[string]string) (string, map[string]string) {
		class := w.Class(name).Parameters(parameters)
		_, pv := w.Claim(name, class.Create()).Annotate("example.com/secret", "login").Bind()
		refs := map[string]string{}
		for kind, ref := range map[string]*corev1.SecretReference{
			"provisioner": annotated(pv, "provisioner-deletion"), "controller-modify": annotated(pv, "controller-modify"),
			"controller-publish": pv.Spec.CSI.ControllerPublishSecretRef, "controller-expand": pv.Spec.CSI.ControllerExpandSecretRef,
			"node-stage": pv.Spec.CSI.NodeStageSecretRef, "node-publish": pv.Spec.CSI.NodePublishSecretRef, "node-expand": pv.Spec.CSI.NodeExpandSecretRef,
		} {
			if ref != nil && ref.Name != "" {
				refs[kind] = ref.Namespace + "/" + ref.Name
			}
		}
		return pv.Name, refs
	}
	check := func(name string, got, want map[string]string) {
		t.Helper()
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
	login := w.Namespace + "/login"

	parameters := map[string]string{}
	for kind, ref := range map[string][2]string{
		"provisioner":        {"${pvc.namespace}", "${pvc.annotations['example.com/secret']}"},
		"controller-publish": {"${pv.name}", "${pv.name}"},
		"controller-expand":  {"storage", "${pvc.name}"},
		"controller-modify":  {"storage", "${pvc.namespace}-${pvc.name}"},
		"node-stage":         {"${pvc.namespace}", "stage"},
		"node-publish":       {"storage", "publish"},
		"node-expand":        {"storage", "expand"},
	} {
		parameters[prefix+kind+"-secret-namespace"], parameters[prefix+kind+"-secret-name"] = ref[0], ref[1]
	}
	pv, got := provision("tokens", parameters)
	check("tokens", got, map[string]string{
		"provisioner": login, "controller-publish": pv + "/" + pv, "controller-expand": "storage/tokens",
		"controller-modify": "storage/" + w.Namespace + "-tokens", "node-stage": w.Namespace + "/stage",
		"node-publish": "storage/publish", "node-expand": "storage/expand",
	})
	request := w.Driver.CreateRequests(pv)[0]
	check("the secrets sent", request.Secrets, backendLogin)
	check("the parameters sent", request.Parameters, nil)

	_, got = provision("default", map[string]string{
		prefix + "secret-namespace": "${pvc.namespace}", prefix + "secret-name": "login",
		prefix + "node-stage-secret-namespace": "storage", prefix + "node-stage-secret-name": "own",
	})
	check("default", got, map[string]string{
		"provisioner": login, "controller-publish": login, "controller-expand": login, "controller-modify": login,
		"node-stage": "storage/own", "node-publish": login, "node-expand": login,
	})

	parameters = map[string]string{}
	for _, stem := range []string{"csiProvisionerSecret", "csiControllerPublishSecret", "csiNodeStageSecret", "csiNodePublishSecret"} {
		parameters[stem+"Namespace"], parameters[stem+"Name"] = w.Namespace, "login"
	}
	_, got = provision("legacy", parameters)
	check("legacy", got, map[string]string{"provisioner": login, "controller-publish": login, "node-stage": login, "node-publish": login})

	w.Kubectl("delete", "storageclass", w.Name("tokens"), w.Name("default"), w.Name("legacy"))
	w.Kubectl("delete", "pvc", "--all")
	w.WaitEmpty()
	for _, call := range w.Driver.Calls(sampledriver.DeleteVolume, "") {
		check("the secrets of DeleteVolume", call.Request.(*csi.DeleteVolumeRequest).Secrets, backendLogin)
	}
}

func TestClaimWaitsForItsSecretWithoutACall(t *testing.T) {
	t.Parallel()
	w, secret, class := worldWithLogin(t)
	w.DeleteAndWait(secret)
	w.StartSidecar()
	claim := w.Claim("data", class.Create()).Create()
	w.WaitEvent(claim, "ProvisioningFailed", w.Namespace+"/login")
	wantCreateCalls(t, w, claim, 0)

	w.CreateSecret("login", backendLogin)
	w.WaitBound(claim)
}

func TestOrphanWaitsForItsSecretWithoutACall(t *testing.T) {
	t.Parallel()
	w, secret, class := worldWithLogin(t)
	sidecar := w.StartSidecar()
	claim, _ := sidecar.LeakVolume(w.Claim("data", class.Create()))
	w.DeleteAndWait(secret)
	sidecar.Restart()
	if status := w.WaitReason(claim, ledgerv1.ReasonSecretMissing).Status; status.Phase != ledgerv1.PhaseOrphaned || !strings.Contains(status.Message, w.Namespace+"/login") {
		t.Errorf("want an orphan that names the secret, got %+v", status)
	}
	wantCreateCalls(t, w, claim, 1)

	w.CreateSecret("login", backendLogin)
	w.WaitEmpty()
}

func TestDeletionWithoutClassAndSecret(t *testing.T) {
	t.Parallel()
	w, secret, standard := worldWithLogin(t)
	sidecar := w.StartSidecar()
	class := standard.Create()
	first, pv := w.Claim("first", class).Bind()
	second, secondPV := w.Claim("second", class).Bind()
	w.DeleteAndWait(class, secret)
	sidecar.Restart()

	w.Delete(first)
	w.WaitEvent(pv, "VolumeFailedDelete", w.Namespace+"/login")
	w.Driver.WaitVolumes(2)
	secret = w.CreateSecret("login", backendLogin)
	w.WaitGone(pv)
	w.Driver.WaitVolumes(1)

	// A driver that can do without the secret is not kept waiting for it.
	w.DeleteAndWait(secret)
	w.Must(w.Driver.Configure(func(b *sampledriver.Backend) { b.Secret, b.Modes = nil, sampledriver.Modes{} }))
	w.Delete(second)
	w.WaitGone(secondPV)
	w.Driver.WaitVolumes(0)
	w.WaitReason(second, ledgerv1.ReasonDeletionUnconfirmed)
}

func TestNamespaceDeletedWithItsSecretLeaksNothing(t *testing.T) {
	t.Parallel()
	w, secret, class := worldWithLogin(t)
	w.StartSidecar()
	fault := w.Driver.FailCreates(sampledriver.AfterEffect, codes.Internal)
	claim := w.Claim("data", class.Create()).Create()
	w.WaitReason(claim, ledgerv1.ReasonCreateFailed)

	w.DeleteNamespace()
	w.WaitGone(claim, secret)
	fault.Release()
	w.WaitEmpty()
}

func TestSecretsAreNotShownEvenWhenTheDriverEchoesThem(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"text", "json"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			w, _, standard := worldWithLogin(t)
			sidecar := w.StartSidecarWith(harness.SidecarOptions{HTTP: true, Flags: []string{"-v=5", "--logging-format=" + format}})
			class := standard.Create()
			released, pv := w.Claim("released", class).Bind()
			w.Driver.Fail(sampledriver.Fault{Method: sampledriver.DeleteVolume, Code: codes.Internal, Message: "cannot log in with " + backendPassword})
			w.Driver.SetModes(sampledriver.Modes{Reply: backend.ReplyErrorEchoesSecret})
			orphan := w.Claim("orphan", class).Create()
			w.WaitEvent(orphan, "ProvisioningFailed")
			w.WaitReason(orphan, ledgerv1.ReasonCreateFailed)
			if echo := w.Driver.Calls(sampledriver.CreateVolume, harness.VolumeName(orphan))[0].Message; !strings.Contains(echo, backendPassword) {
				t.Fatalf("the driver did not echo the secret: %q", echo)
			}
			w.DeleteAndWait(released, orphan)
			w.WaitIntent(orphan, ledgerv1.PhaseOrphaned)
			w.Driver.SetModes(sampledriver.Modes{})
			w.WaitEvent(pv, "VolumeFailedDelete", "cannot log in")
			w.WaitReason(orphan, ledgerv1.ReasonDeleteFailed)

			var events corev1.EventList
			w.List(&events)
			stored, err := json.Marshal([]any{w.Intents(), w.PVs(), events})
			harness.Must(t, err)
			metrics := sidecar.Get("/metrics")
			sidecar.Stop()
			logs := sidecar.Logs()
			if !strings.Contains(logs, "/csi.v1.Controller/CreateVolume") {
				t.Errorf("-v=5 logs no CSI call:\n%s", logs)
			}
			for place, text := range map[string]string{"objects": string(stored), "metrics": metrics, "logs": logs} {
				if strings.Contains(text, backendPassword) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(backendPassword))) {
					t.Errorf("the secret is in the %s", place)
				}
			}
			for line := range strings.Lines(logs) {
				var entry struct{ Msg string }
				if isJSON := json.Unmarshal([]byte(line), &entry) == nil && entry.Msg != ""; isJSON != (format == "json") {
					t.Fatalf("this line is not in the format %s: %s", format, line)
				}
			}
		})
	}
}
