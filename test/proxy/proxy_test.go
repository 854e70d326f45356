package proxy_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestMain(m *testing.M) { harness.Main(m, harness.Options{}) }

func start(t *testing.T) (*harness.World, *proxy.API, *proxy.CSI, *harness.Sidecar) {
	t.Parallel()
	w := harness.New(t)
	api := proxy.StartAPI(t, w.Cluster.SidecarKubeconfig)
	csi := proxy.StartCSI(t, w.StartDriver(sampledriver.Config{}).Socket())
	return w, api, csi, w.StartSidecarWith(harness.SidecarOptions{Kubeconfig: api.Kubeconfig, CSIAddress: csi.Socket})
}

func TestSenderKeepsItsIdentityAndGetsTheChosenAnswers(t *testing.T) {
	t.Parallel()
	api := proxy.StartAPI(t, harness.SharedCluster(t).SidecarKubeconfig)
	config, err := clientcmd.BuildConfigFromFlags("", api.Kubeconfig)
	harness.Must(t, err)
	reviews := kubernetes.NewForConfigOrDie(config).AuthenticationV1().SelfSubjectReviews()
	for status, is := range map[int]func(error) bool{
		http.StatusConflict:            apierrors.IsConflict,
		http.StatusTooManyRequests:     apierrors.IsTooManyRequests,
		http.StatusInternalServerError: apierrors.IsInternalError,
	} {
		api.Answer(status, proxy.Times(1, proxy.Requests("selfsubjectreviews")))
		if _, err := reviews.Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{}); !is(err) {
			t.Errorf("for %d, got %v", status, err)
		}
	}
	review, err := reviews.Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if want := "system:serviceaccount:" + harness.SystemNamespace + ":" + harness.SidecarAccount; err != nil || review.Status.UserInfo.Username != want {
		t.Errorf("got %v, %v; want the user %s", review, err, want)
	}
	if writes := api.Writes(); len(writes) != 1 {
		t.Errorf("%d writes were passed on, want 1", len(writes))
	}
}

func TestWriteIsAppliedOnlyIfHeldAfter(t *testing.T) {
	for stage, want := range map[proxy.Stage]int{proxy.Before: 0, proxy.After: 1} {
		t.Run(string(stage), func(t *testing.T) {
			w, api, _, sidecar := start(t)
			held := api.Hold(stage, proxy.Requests("persistentvolumes", "create"))
			w.Claim("data", w.Class("fast").Create()).Create()
			held.Wait(1)
			sidecar.Kill()
			if got := len(w.PVs()); got != want {
				t.Errorf("there are %d PVs, want %d", got, want)
			}
		})
	}
}

func TestLostRepliesAreAppliedAndRecorded(t *testing.T) {
	w, api, csi, _ := start(t)
	recording := proxy.Requests(ledgerv1.Plural, "create")
	dropped := api.DropReply(proxy.Times(1, func(r proxy.Request) bool { return recording(r) && r.Name == r.Result.GetName() }))
	csi.Answer(codes.Aborted, proxy.Times(1, proxy.Calls(sampledriver.CreateVolume)))
	csi.DropReply(proxy.Times(1, proxy.Calls(sampledriver.CreateVolume)))
	_, pv := w.Claim("data", w.Class("fast").Create()).Bind()

	dropped.Wait(1)
	if !slices.ContainsFunc(api.Writes(), func(r proxy.Request) bool { return recording(r) && r.Applied() && r.Name == pv.Name }) {
		t.Error("the intent's creation was not recorded")
	}
	w.Eventually("the write of the status is recorded under the intent's name", func() error {
		reporting := proxy.Requests(ledgerv1.Plural + "/status")
		return harness.Expect(slices.ContainsFunc(api.Writes(), func(r proxy.Request) bool { return reporting(r) && r.Name == pv.Name }), "it is not")
	})
	if calls := w.Driver.Calls(sampledriver.CreateVolume, pv.Name); len(calls) != 2 {
		t.Errorf("the driver saw %d calls, want the one whose reply was lost and its repeat", len(calls))
	}
	if !slices.ContainsFunc(csi.Calls(), func(c proxy.Call) bool { return c.Volume() == pv.Name && c.Response != nil }) {
		t.Error("the call was not recorded")
	}
}

func TestPausedWatchLosesNothing(t *testing.T) {
	w, api, _, _ := start(t)
	class := w.Class("fast").Create()
	w.Claim("first", class).Bind()
	paused := api.PauseWatches("persistentvolumeclaims")
	claim := w.Claim("second", class).Create()
	paused.Wait(1)
	w.Consistently("the claim is not served", time.Second, func() error {
		w.Refresh(claim)
		return harness.Expect(claim.Status.Phase == corev1.ClaimPending, "it is %s", claim.Status.Phase)
	})
	paused.Release()
	w.WaitBound(claim)
}
