package request

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/testing/protocmp"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	storagev1beta1 "k8s.io/api/storage/v1beta1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
)

const (
	driverName = "disk.example.com"
	claimUID   = "01234567-89ab-cdef-0123-456789abcdef"
	volumeName = "pvc-" + claimUID
	gibibyte   = 1 << 30
)

type (
	pairs = map[string]string
	modes = []corev1.PersistentVolumeAccessMode
)

var scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, storagev1.AddToScheme, storagev1beta1.AddToScheme, AddToScheme)
	utilruntime.Must(builder.AddToScheme(s))
	return s
}()

// fixture is a basic claim and class, for a test to change.
type fixture struct {
	Settings
	claim *corev1.PersistentVolumeClaim
	class *storagev1.StorageClass
	// cached objects are in both readers, live ones only on the API server.
	cached, live []client.Object
	faults       interceptor.Funcs
}

func newFixture(changes ...func(*fixture)) *fixture {
	fx := &fixture{
		Settings: Settings{
			Driver:   driver.Info{Name: driverName, Capabilities: driver.Capabilities{CreateDelete: true, Clone: true, Snapshot: true, Modify: true}},
			Flags:    classpolicy.Flags{VolumeNamePrefix: "pvc", VolumeNameUUIDLength: -1},
			Topology: true, ImmediateTopology: true, PreventVolumeModeConversion: true, AttributesClasses: true,
		},
		claim: &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "data-web-1", UID: claimUID, ResourceVersion: "7", Annotations: pairs{}},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes:      modes{corev1.ReadWriteOnce},
				StorageClassName: new("fast"),
				Resources:        corev1.VolumeResourceRequirements{Requests: storage("1Gi")},
			},
		},
		class: &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "fast", UID: "class-1"}, Provisioner: driverName, Parameters: pairs{}},
	}
	for _, change := range changes {
		change(fx)
	}
	return fx
}

func (fx *fixture) builder() *Builder {
	return &Builder{
		Settings: fx.Settings,
		Cache:    fake.NewClientBuilder().WithScheme(scheme).WithObjects(fx.cached...).Build(),
		Live:     fake.NewClientBuilder().WithScheme(scheme).WithObjects(fx.cached...).WithObjects(fx.live...).WithInterceptorFuncs(fx.faults).Build(),
	}
}

func (fx *fixture) build(t *testing.T) (*v1alpha1.IntentSpec, error) {
	return fx.builder().Build(t.Context(), fx.claim, fx.class)
}

// spec returns the fixture's spec as it would be read back from the API server.
func (fx *fixture) spec(t *testing.T) *v1alpha1.IntentSpec {
	t.Helper()
	return stored(t, must(fx.build(t))(t))
}

func (fx *fixture) addNode(name string, labels pairs, keys ...string) {
	fx.cached = append(fx.cached, node(name, labels), csiNode(name, keys...))
}

func node(name string, labels pairs) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
}

func csiNode(name string, keys ...string) *storagev1.CSINode {
	return &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
		{Name: "other.example.com", TopologyKeys: []string{"other"}}, {Name: driverName, TopologyKeys: keys},
	}}}
}

func parameters(p pairs) func(*fixture) { return func(fx *fixture) { fx.class.Parameters = p } }

func block(fx *fixture) { fx.claim.Spec.VolumeMode = new(corev1.PersistentVolumeBlock) }

func storage(size string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}
}

// reporter is what testing.T and rapid.T have in common.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must[T any](value T, err error) func(reporter) T {
	return func(t reporter) T {
		t.Helper()
		if err != nil {
			t.Fatalf("unexpected error: %v", err)
		}
		return value
	}
}

func stored(t reporter, spec *v1alpha1.IntentSpec) *v1alpha1.IntentSpec {
	t.Helper()
	var read v1alpha1.IntentSpec
	return must(&read, json.Unmarshal(must(json.Marshal(spec))(t), &read))(t)
}

func same[T any](t reporter, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform(), cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

// fails checks for an error with the given words, or for none if there are no words.
func fails(t reporter, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		t.Fatalf("got the error %v, want %q", err, words)
	}
}
