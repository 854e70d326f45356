package capacity

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// findOwner follows controller references up from the sidecar's pod. The last
// one is not read, since drivers' roles do not allow that.
func findOwner(ctx context.Context, live client.Reader, config Config) (*metav1.OwnerReference, error) {
	if config.OwnerRefLevel < 0 {
		return nil, nil
	}
	owner := &metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: config.PodName, Controller: new(true)}
	for range max(config.OwnerRefLevel, 1) {
		object := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: owner.APIVersion, Kind: owner.Kind}}
		if err := live.Get(ctx, client.ObjectKey{Namespace: config.Namespace, Name: owner.Name}, object); err != nil {
			return nil, fmt.Errorf("reading %s %s/%s: %w", owner.Kind, config.Namespace, owner.Name, err)
		}
		if config.OwnerRefLevel == 0 {
			owner.UID = object.UID
			break
		}
		next := metav1.GetControllerOf(object)
		if next == nil {
			return nil, fmt.Errorf("%s %s/%s has no controlling owner", owner.Kind, config.Namespace, owner.Name)
		}
		// Blocking the owner's deletion would need the right to update its finalizers.
		next.BlockOwnerDeletion = nil
		owner = next
	}
	return owner, nil
}
