package request

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// The stems of the annotations that name a secret on a PersistentVolume.
const (
	deletionSecretStem = "volume.kubernetes.io/provisioner-deletion-secret"
	modifySecretStem   = "volume.kubernetes.io/controller-modify-secret"
)

// secretKind is a pair of class parameters: stem + "-name" and "-namespace",
// or in the old spelling legacyStem + "Name" and "Namespace".
type secretKind struct{ stem, legacyStem string }

var (
	defaultSecret           = secretKind{stem: reservedPrefix + "secret"}
	provisionerSecret       = secretKind{reservedPrefix + "provisioner-secret", "csiProvisionerSecret"}
	controllerPublishSecret = secretKind{reservedPrefix + "controller-publish-secret", "csiControllerPublishSecret"}
	nodeStageSecret         = secretKind{reservedPrefix + "node-stage-secret", "csiNodeStageSecret"}
	nodePublishSecret       = secretKind{reservedPrefix + "node-publish-secret", "csiNodePublishSecret"}
	controllerExpandSecret  = secretKind{stem: reservedPrefix + "controller-expand-secret"}
	nodeExpandSecret        = secretKind{stem: reservedPrefix + "node-expand-secret"}
	controllerModifySecret  = secretKind{stem: reservedPrefix + "controller-modify-secret"}

	secretKinds = []secretKind{
		defaultSecret, provisionerSecret, controllerPublishSecret, nodeStageSecret,
		nodePublishSecret, controllerExpandSecret, nodeExpandSecret, controllerModifySecret,
	}
)

func isSecretParameter(key string) bool {
	return slices.ContainsFunc(secretKinds, func(kind secretKind) bool {
		return key == kind.stem+"-name" || key == kind.stem+"-namespace"
	})
}

// ReadSecret returns all the data of a secret, or nil if there is no reference.
func ReadSecret(ctx context.Context, live client.Reader, ref *v1alpha1.SecretReference) (map[string]string, error) {
	if ref == nil {
		return nil, nil
	}
	var secret corev1.Secret
	if err := live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &secret); err != nil {
		return nil, fmt.Errorf("cannot read the secret %s/%s, which must exist and be readable by the sidecar: %w", ref.Namespace, ref.Name, err)
	}
	data := make(map[string]string, len(secret.Data))
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data, nil
}

// DeletionSecret names the secret to send with DeleteVolume, if any. The class,
// which is nil if gone, matters only for a PersistentVolume that does not say.
func (s Settings) DeletionSecret(pv *corev1.PersistentVolume, class *storagev1.StorageClass) (*v1alpha1.SecretReference, error) {
	if ref, stated := annotatedSecret(pv, deletionSecretStem); stated {
		return ref, nil
	}
	if class == nil || pv.Spec.ClaimRef == nil {
		return nil, nil
	}
	class, err := s.csiClass(class)
	if err != nil {
		return nil, err
	}
	claim := &metav1.ObjectMeta{Namespace: pv.Spec.ClaimRef.Namespace, Name: pv.Spec.ClaimRef.Name}
	ref, err := provisionerSecret.resolve(class, pv.Name, claim)
	if err != nil {
		return nil, fmt.Errorf("%w, or name the secret in the PersistentVolume's annotations %s-name and -namespace", err, deletionSecretStem)
	}
	return ref, nil
}

// annotatedSecret reads a pair of annotations. An empty one states that there is no secret.
func annotatedSecret(pv *corev1.PersistentVolume, stem string) (ref *v1alpha1.SecretReference, stated bool) {
	name, hasName := pv.Annotations[stem+"-name"]
	namespace, hasNamespace := pv.Annotations[stem+"-namespace"]
	if name != "" && namespace != "" {
		ref = &v1alpha1.SecretReference{Namespace: namespace, Name: name}
	}
	return ref, hasName && hasNamespace
}

func annotateSecret(pv *corev1.PersistentVolume, stem string, ref v1alpha1.SecretReference) {
	pv.Annotations[stem+"-name"] = ref.Name
	pv.Annotations[stem+"-namespace"] = ref.Namespace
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
		return nil, classError(class, fmt.Errorf("only one of %[1]s-name and %[1]s-namespace is set, and a secret needs both", k.stem))
	}

	// Whoever writes the claim chooses its name and annotations, so those must
	// not be able to choose the namespace.
	tokens := map[string]string{"pv.name": volumeName, "pvc.namespace": claim.Namespace}
	if namespace, err = fill(namespace, tokens, validation.IsDNS1123Label); err != nil {
		return nil, fmt.Errorf("%s-namespace of StorageClass %s %w; it may use ${pv.name} and ${pvc.namespace}: correct the class", k.stem, class.Name, err)
	}
	tokens["pvc.name"] = claim.Name
	for key, value := range claim.Annotations {
		tokens["pvc.annotations['"+key+"']"] = value
	}
	if name, err = fill(name, tokens, validation.IsDNS1123Subdomain); err != nil {
		return nil, fmt.Errorf("%s-name of StorageClass %s %w; it may use ${pv.name}, ${pvc.namespace}, ${pvc.name} and ${pvc.annotations['KEY']}: "+
			"set the claim's annotation or correct the class", k.stem, class.Name, err)
	}
	return &v1alpha1.SecretReference{Namespace: namespace, Name: name}, nil
}

// template returns the value of one half of the pair, in whichever spelling is
// used. It is empty only if neither is.
func (k secretKind) template(parameters map[string]string, half string) (string, error) {
	key := k.stem + "-" + strings.ToLower(half)
	value, set := parameters[key]
	if legacy, ok := parameters[k.legacyStem+half]; ok && k.legacyStem != "" {
		if set {
			return "", fmt.Errorf("%s and its old spelling %s are both set", key, k.legacyStem+half)
		}
		key, value, set = k.legacyStem+half, legacy, true
	}
	if set && value == "" {
		return "", fmt.Errorf("the parameter %s is empty", key)
	}
	return value, nil
}

// fill replaces the tokens of a template. Its errors read as a predicate.
func fill(template string, tokens map[string]string, faults func(string) []string) (string, error) {
	var err error
	room := validation.DNS1123SubdomainMaxLength
	filled := os.Expand(template, func(token string) string {
		value, ok := tokens[token]
		if !ok && err == nil {
			err = fmt.Errorf("has the token %.100q, which has no value here", token)
		}
		// A long annotation, named many times over, must not fill the memory.
		value = value[:min(len(value), room+1)]
		room = max(room-len(value), 0)
		return value
	})
	if err != nil {
		return "", err
	}
	if len(faults(filled)) > 0 {
		return "", fmt.Errorf("comes to %.100q, which is not a valid name", filled)
	}
	return filled, nil
}
