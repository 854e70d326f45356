package harness

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClassBuilder describes a StorageClass of the world's driver.
type ClassBuilder struct {
	world *World
	class *storagev1.StorageClass
}

// Class begins a class with immediate binding and policy Delete. Its full name is Name(short).
func (w *World) Class(short string) ClassBuilder {
	return ClassBuilder{w, &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: w.Name(short)},
		Provisioner: w.DriverName,
		Parameters:  map[string]string{},
	}}
}

// Parameter sets one parameter.
func (b ClassBuilder) Parameter(key, value string) ClassBuilder {
	b.class.Parameters[key] = value
	return b
}

// Parameters sets several parameters.
func (b ClassBuilder) Parameters(parameters map[string]string) ClassBuilder {
	maps.Copy(b.class.Parameters, parameters)
	return b
}

// Secret names the secret of one kind, such as "provisioner" or "node-stage", in the world's namespace.
func (b ClassBuilder) Secret(kind, name string) ClassBuilder {
	stem := "csi.storage.k8s.io/" + kind + "-secret-"
	return b.Parameter(stem+"name", name).Parameter(stem+"namespace", b.world.Namespace)
}

// Annotate sets one annotation.
func (b ClassBuilder) Annotate(key, value string) ClassBuilder {
	metav1.SetMetaDataAnnotation(&b.class.ObjectMeta, key, value)
	return b
}

// Retain sets the reclaim policy to Retain.
func (b ClassBuilder) Retain() ClassBuilder {
	b.class.ReclaimPolicy = new(corev1.PersistentVolumeReclaimRetain)
	return b
}

// WaitForConsumer sets late binding.
func (b ClassBuilder) WaitForConsumer() ClassBuilder {
	b.class.VolumeBindingMode = new(storagev1.VolumeBindingWaitForFirstConsumer)
	return b
}

// MountOptions sets the mount options.
func (b ClassBuilder) MountOptions(options ...string) ClassBuilder {
	b.class.MountOptions = options
	return b
}

// AllowedZones adds an allowed topology term on the world's ZoneKey.
func (b ClassBuilder) AllowedZones(zones ...string) ClassBuilder {
	b.class.AllowedTopologies = append(b.class.AllowedTopologies, corev1.TopologySelectorTerm{
		MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: b.world.ZoneKey(), Values: zones}},
	})
	return b
}

// With makes any other change.
func (b ClassBuilder) With(edit func(*storagev1.StorageClass)) ClassBuilder {
	edit(b.class)
	return b
}

// Create stores the class. A builder can do so again once that one is deleted.
func (b ClassBuilder) Create() *storagev1.StorageClass {
	b.world.t.Helper()
	class := b.class.DeepCopy()
	b.world.Create(class)
	return class
}

// CreateAttributesClass stores a VolumeAttributesClass of the world's driver, named Name(short).
func (w *World) CreateAttributesClass(short string, parameters map[string]string) *storagev1.VolumeAttributesClass {
	w.t.Helper()
	class := &storagev1.VolumeAttributesClass{ObjectMeta: metav1.ObjectMeta{Name: w.Name(short)}, DriverName: w.DriverName, Parameters: parameters}
	w.Create(class)
	return class
}

// CreateSecret stores a secret in the world's namespace.
func (w *World) CreateSecret(name string, data map[string]string) *corev1.Secret {
	w.t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: name}, StringData: data}
	w.Create(secret)
	return secret
}
