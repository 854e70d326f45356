package request

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
)

func secretPair(kind, namespace, name string) pairs {
	return pairs{"csi.storage.k8s.io/" + kind + "secret-name": name, "csi.storage.k8s.io/" + kind + "secret-namespace": namespace}
}

func secretRef(namespace, name string) *v1alpha1.SecretReference {
	return &v1alpha1.SecretReference{Namespace: namespace, Name: name}
}

func TestSecretTemplates(t *testing.T) {
	for _, test := range []struct {
		parameters pairs
		want       *v1alpha1.SecretReference
		err        string
	}{
		{secretPair("provisioner-", "${pvc.namespace}", "${pvc.name}.${pvc.annotations['a/b']}"), secretRef("shop", "data-web-1.team"), ""},
		{secretPair("", "${pv.name}", "${pvc.namespace}-${pv.name}"), secretRef(volumeName, "shop-"+volumeName), ""},
		{pairs{"csiProvisionerSecretName": "s", "csi.storage.k8s.io/provisioner-secret-namespace": "n"}, secretRef("n", "s"), ""},
		{pairs{"csiProvisionerSecretName": "s"}, nil, "needs both"},
		{pairs{"csiProvisionerSecretName": "s", "csi.storage.k8s.io/provisioner-secret-name": "s"}, nil, "both set"},
		{secretPair("node-expand-", "", ""), nil, "is empty"},
		{secretPair("", "${pvc.name}", "s"), nil, `token "pvc.name"`},
		{secretPair("", "${pvc.annotations['a/b']}", "s"), nil, "has no value"},
		{secretPair("", "n", "${pvc.annotations['absent']}"), nil, "absent"},
		{secretPair("", "n", "$word"), nil, `token "word"`},
		{secretPair("", "a.b", "s"), nil, "not a valid name"},
		{secretPair("", "n", "${pvc.annotations['long']}"), nil, "not a valid name"},
	} {
		fx := newFixture(parameters(test.parameters))
		fx.claim.Annotations = pairs{"a/b": "team", "long": strings.Repeat("a", 999)}
		spec, err := fx.build(t)
		if fails(t, err, test.err); err == nil {
			same(t, spec.SecretRef, test.want)
		}
	}
}

func TestDeletionSecret(t *testing.T) {
	fx := newFixture(parameters(secretPair("provisioner-", "${pvc.namespace}", "${pvc.name}")))
	claim := fx.spec(t).Claim
	same(t, must(fx.DeletionSecret(fx.class, volumeName, claim))(t), secretRef("shop", "data-web-1"))
	same(t, []bool{NamesProvisionerSecret(fx.class), NamesProvisionerSecret(newFixture().class)}, []bool{true, false})
	fx.class.Parameters = secretPair("", "n", "${pvc.annotations['a']}")
	_, err := fx.DeletionSecret(fx.class, volumeName, claim)
	fails(t, err, pvspec.DeletionSecretStem)
}

func TestReadSecret(t *testing.T) {
	fx := newFixture()
	fx.live = append(fx.live, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: "s"}, Data: map[string][]byte{"k": []byte("v")}})
	live := fx.builder().Live
	same(t, must(ReadSecret(t.Context(), live, secretRef("n", "s")))(t), pairs{"k": "v"})
	same(t, must(ReadSecret(t.Context(), live, nil))(t), nil)
	_, err := ReadSecret(t.Context(), live, secretRef("n", "gone"))
	fails(t, err, "n/gone")
	same(t, apierrors.IsNotFound(err), true)
}

// FuzzSecretTemplate checks that a template gives valid names or a bounded
// error, and that a claim's author cannot choose the namespace.
func FuzzSecretTemplate(f *testing.F) {
	f.Add("${pvc.namespace}", "${pvc.name}-${pvc.annotations['k']}", "v")
	f.Add("${pvc.annotations['k']}", "$", "${pv.name}")
	f.Add("n${", "s${}", "")
	f.Fuzz(func(t *testing.T, namespace, name, annotation string) {
		class := newFixture(parameters(secretPair("", namespace, name))).class
		ref, err := provisionerSecret.resolve(class, "pv", &metav1.ObjectMeta{Namespace: "shop", Name: "one", Annotations: pairs{"k": annotation}})
		if err != nil {
			same(t, len(err.Error()) < 1400, true)
			return
		}
		same(t, append(validation.IsDNS1123Label(ref.Namespace), validation.IsDNS1123Subdomain(ref.Name)...), nil)
		if other, err := provisionerSecret.resolve(class, "pv", &metav1.ObjectMeta{Namespace: "shop", Name: "two", Annotations: pairs{"k": "x"}}); err == nil {
			same(t, other.Namespace, ref.Namespace)
		}
	})
}
