package controlplane

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
)

// InstallSnapshotCRDs adds VolumeSnapshot, its content and its class. No snapshot controller is started.
func (cp *ControlPlane) InstallSnapshotCRDs(ctx context.Context) error {
	return cp.installCRDs(ctx, "github.com/kubernetes-csi/external-snapshotter/client/v8", "config/crd",
		schema.GroupVersion{Group: "snapshot.storage.k8s.io", Version: "v1"},
		"volumesnapshotclasses", "volumesnapshotcontents", "volumesnapshots")
}

// InstallReferenceGrantCRD adds the kind that permits cross-namespace sources.
func (cp *ControlPlane) InstallReferenceGrantCRD(ctx context.Context) error {
	return cp.installCRDs(ctx, "sigs.k8s.io/gateway-api", "config/crd/standard",
		schema.GroupVersion{Group: "gateway.networking.k8s.io", Version: "v1beta1"},
		"referencegrants")
}

// installCRDs takes CRDs from the module that go.mod pins, so they match the Go types in use.
func (cp *ControlPlane) installCRDs(ctx context.Context, module, folder string, api schema.GroupVersion, resources ...string) error {
	description, err := output(exec.CommandContext(ctx, "go", "mod", "download", "-json", module))
	if err != nil {
		return fmt.Errorf("find module %s: %w %s", module, err, description)
	}
	var found struct{ Dir string }
	if err := json.Unmarshal([]byte(description), &found); err != nil {
		return fmt.Errorf("find module %s: %w", module, err)
	}
	args := []string{"apply", "--server-side", "--validate=false"}
	for _, resource := range resources {
		args = append(args, "-f", filepath.Join(found.Dir, folder, api.Group+"_"+resource+".yaml"))
	}
	if _, err := cp.Kubectl(ctx, args...); err != nil {
		return err
	}
	return cp.WaitServed(ctx, api, resources...)
}

// WaitServed returns once discovery lists the resources, which is a moment after their CRDs are stored.
func (cp *ControlPlane) WaitServed(ctx context.Context, api schema.GroupVersion, resources ...string) error {
	for _, resource := range resources {
		err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, startTimeout, true, func(context.Context) (bool, error) {
			// A partial answer will do: the error is about some other group, or passes with the next poll.
			_, lists, _ := cp.client.Discovery().ServerGroupsAndResources()
			return slices.ContainsFunc(lists, func(list *metav1.APIResourceList) bool {
				return list.GroupVersion == api.String() &&
					slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource })
			}), nil
		})
		if err != nil {
			return fmt.Errorf("wait for %s to serve %s: %w", api, resource, err)
		}
	}
	return nil
}
