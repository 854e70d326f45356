package request

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
)

// secretKind is a pair of class parameters: prefix + "-name" and "-namespace",
// or in the deprecated spelling legacyPrefix + "Name" and "Namespace".
type secretKind struct{ prefix, legacyPrefix string }

var (
	defaultSecret           = secretKind{prefix: reservedPrefix + "secret"}
	provisionerSecret       = secretKind{reservedPrefix + "provisioner-secret", "csiProvisionerSecret"}
	controllerPublishSecret = secretKind{reservedPrefix + "controller-publish-secret", "csiControllerPublishSecret"}
	nodeStageSecret         = secretKind{reservedPrefix + "node-stage-secret", "csiNodeStageSecret"}
	nodePublishSecret       = secretKind{reservedPrefix + "node-publish-secret", "csiNodePublishSecret"}
	controllerExpandSecret  = secretKind{prefix: reservedPrefix + "controller-expand-secret"}
	nodeExpandSecret        = secretKind{prefix: reservedPrefix + "node-expand-secret"}
	controllerModifySecret  = secretKind{prefix: reservedPrefix + "controller-modify-secret"}

	secretKinds = []secretKind{
		defaultSecret, provisionerSecret, controllerPublishSecret, nodeStageSecret,
		nodePublishSecret, controllerExpandSecret, nodeExpandSecret, controllerModifySecret,
	}
)

func isSecretParameter(key string) bool {
	return slices.ContainsFunc(secretKinds, func(kind secretKind) bool {
		return key == kind.prefix+"-name" || key == kind.prefix+"-namespace"
	})
}

// ReadSecret returns all the data of a secret, or nil if there is no reference.
func ReadSecret(ctx context.Context, live client.Reader, ref *v1alpha1.SecretReference) (map[string]string, error) {
	if ref == nil || ref.Name == "" {
		return nil, nil
	}
	var secret corev1.Secret
	if err := live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &secret); err != nil {
		return nil, fmt.Errorf("cannot read the secret %s/%s, which must exist and be readable by the sidecar: %w", ref.Namespace, ref.Name, err)
	}
	data := make(map[string]string, len(secret.Data))
	for key, value := range secret.Data {
		if !utf8.Valid(value) {
			return nil, fmt.Errorf("the key %q of the secret %s/%s is not UTF-8 text, which CSI cannot send; remove or correct it", key, ref.Namespace, ref.Name)
		}
		data[key] = string(value)
	}
	return data, nil
}

// DeletionSecret names the secret that a class gives for deleting a volume, if any.
func (s Settings) DeletionSecret(class *storagev1.StorageClass, volumeName string, claim *v1alpha1.ClaimReference) (*v1alpha1.SecretReference, error) {
	class, err := s.csiClass(class)
	if err != nil {
		return nil, err
	}
	ref, err := provisionerSecret.resolve(class, volumeName, claimMeta(claim))
	if err != nil {
		return nil, fmt.Errorf("%w, or name the secret with delete --secret or in the PersistentVolume's annotations %s-name and -namespace", err, pvspec.DeletionSecretStem)
	}
	return ref, nil
}

// NamesProvisionerSecret reports whether a class names a secret for CreateVolume and DeleteVolume.
func NamesProvisionerSecret(class *storagev1.StorageClass) bool {
	ref, err := provisionerSecret.resolve(class, "", &metav1.ObjectMeta{})
	return ref != nil || err != nil
}

// AddSecrets sets a class's secret references on a spec that has no template, such as an untracked volume's.
func AddSecrets(spec *v1alpha1.IntentSpec, class *storagev1.StorageClass, claim *v1alpha1.ClaimReference) error {
	spec.Template = &v1alpha1.Template{}
	return resolveSecrets(spec, class, claimMeta(claim))
}

func claimMeta(claim *v1alpha1.ClaimReference) *metav1.ObjectMeta {
	ref := ptr.Deref(claim, v1alpha1.ClaimReference{})
	return &metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}
}

// resolveSecrets fills in every secret reference of a spec.
func resolveSecrets(spec *v1alpha1.IntentSpec, class *storagev1.StorageClass, claim *metav1.ObjectMeta) error {
	for _, secret := range []struct {
		kind secretKind
		ref  **v1alpha1.SecretReference
	}{
		{provisionerSecret, &spec.SecretRef},
		{controllerPublishSecret, &spec.Template.ControllerPublishSecretRef},
		{nodeStageSecret, &spec.Template.NodeStageSecretRef},
		{nodePublishSecret, &spec.Template.NodePublishSecretRef},
		{controllerExpandSecret, &spec.Template.ControllerExpandSecretRef},
		{nodeExpandSecret, &spec.Template.NodeExpandSecretRef},
		{controllerModifySecret, &spec.Template.ControllerModifySecretRef},
	} {
		ref, err := secret.kind.resolve(class, spec.VolumeName, claim)
		if err != nil {
			return err
		}
		*secret.ref = ref
	}
	return nil
}

func (k secretKind) resolve(class *storagev1.StorageClass, volumeName string, claim *metav1.ObjectMeta) (*v1alpha1.SecretReference, error) {
	name, err := k.template(class.Parameters, "Name")
	if err != nil {
		return nil, classError(class, err)
	}
	namespace, err := k.template(class.Parameters, "Namespace")
	if err != nil {
		return nil, classError(class, err)
	}
	switch {
	case name == "" && namespace == "" && k == defaultSecret:
		return nil, nil
	case name == "" && namespace == "":
		return defaultSecret.resolve(class, volumeName, claim)
	case name == "" || namespace == "":
		return nil, classError(class, fmt.Errorf("only one of %[1]s-name and %[1]s-namespace is set, and a secret needs both", k.prefix))
	}

	// Whoever writes the claim chooses its name and annotations, so those must
	// not be able to choose the namespace.
	tokens := map[string]string{"pv.name": volumeName, "pvc.namespace": claim.Namespace}
	if namespace, err = expand(namespace, tokens, validation.IsDNS1123Label); err != nil {
		return nil, fmt.Errorf("%s-namespace of StorageClass %s %w; it may use ${pv.name} and ${pvc.namespace}: correct the class", k.prefix, class.Name, err)
	}
	tokens["pvc.name"] = claim.Name
	for key, value := range claim.Annotations {
		tokens["pvc.annotations['"+key+"']"] = value
	}
	if name, err = expand(name, tokens, validation.IsDNS1123Subdomain); err != nil {
		return nil, fmt.Errorf("%s-name of StorageClass %s %w; it may use ${pv.name}, ${pvc.namespace}, ${pvc.name} and ${pvc.annotations['KEY']}: "+
			"set the claim's annotation or correct the class", k.prefix, class.Name, err)
	}
	return &v1alpha1.SecretReference{Namespace: namespace, Name: name}, nil
}

// template returns the parameter for the secret's Name or Namespace, in whichever
// spelling the class uses. It is empty only if the class uses neither.
func (k secretKind) template(parameters map[string]string, field string) (string, error) {
	key := k.prefix + "-" + strings.ToLower(field)
	value, set := parameters[key]
	if legacy, ok := parameters[k.legacyPrefix+field]; ok && k.legacyPrefix != "" {
		if set {
			return "", fmt.Errorf("%s and its old spelling %s are both set", key, k.legacyPrefix+field)
		}
		key, value, set = k.legacyPrefix+field, legacy, true
	}
	if set && value == "" {
		return "", fmt.Errorf("the parameter %s is empty", key)
	}
	return value, nil
}

// expand replaces the tokens of a template. Its errors continue a sentence that starts
// with the parameter's name.
func expand(template string, tokens map[string]string, validate func(string) []string) (string, error) {
	var err error
	room := validation.DNS1123SubdomainMaxLength
	filled := os.Expand(template, func(token string) string {
		value, ok := tokens[token]
		if !ok && err == nil {
			err = fmt.Errorf("has the token %.100q, which has no value here", token)
		}
		// A long annotation, used many times, must not exhaust memory.
		value = value[:min(len(value), room+1)]
		room = max(room-len(value), 0)
		return value
	})
	if err != nil {
		return "", err
	}
	if len(validate(filled)) > 0 {
		return "", fmt.Errorf("expands to %.100q, which is not a valid name", filled)
	}
	return filled, nil
}
