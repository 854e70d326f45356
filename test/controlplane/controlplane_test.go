package controlplane_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

// One control plane serves every step, since starting one is the slow part.
func TestControlPlane(t *testing.T) {
	ctx := t.Context()
	cp, err := controlplane.Start(ctx, controlplane.Options{Scheduler: true})
	harness.Must(t, err)
	t.Cleanup(cp.Stop)
	core := cp.Clientset().CoreV1()

	t.Run("a service account has only the rights it is given", func(t *testing.T) {
		config, err := cp.ServiceAccountConfig(ctx, "default", "nobody")
		harness.Must(t, err)
		_, err = kubernetes.NewForConfigOrDie(config).CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
		if !apierrors.IsForbidden(err) {
			t.Errorf("listing PVs: got %v, want Forbidden", err)
		}
	})

	t.Run("optional kinds are served once installed", func(t *testing.T) {
		if _, err := cp.Kubectl(ctx, "get", "volumesnapshots"); err == nil {
			t.Error("snapshots are served before their CRDs are installed")
		}
		harness.Must(t, cp.InstallSnapshotCRDs(ctx))
		harness.Must(t, cp.InstallReferenceGrantCRD(ctx))
		_, err := cp.Kubectl(ctx, "get", "volumesnapshots,referencegrants,volumeattributesclasses")
		harness.Must(t, err)
	})

	t.Run("the scheduler places a pod", func(t *testing.T) {
		_, err := core.Nodes().Create(ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "only"},
			Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")}},
		}, metav1.CreateOptions{})
		harness.Must(t, err)
		_, err = cp.Kubectl(ctx, "run", "placed", "--image=none")
		harness.Must(t, err)
		harness.Must(t, wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
			pod, err := core.Pods("default").Get(ctx, "placed", metav1.GetOptions{})
			return err == nil && pod.Spec.NodeName == "only", err
		}))
	})

	t.Run("a restore keeps what came before the backup and drops the rest", func(t *testing.T) {
		_, err := cp.Kubectl(ctx, "create", "configmap", "before")
		harness.Must(t, err)
		backup, err := cp.BackUp(ctx)
		harness.Must(t, err)
		_, err = cp.Kubectl(ctx, "create", "configmap", "after")
		harness.Must(t, err)
		harness.Must(t, cp.Restore(ctx, backup))
		got, err := cp.Kubectl(ctx, "get", "configmaps", "-o=name")
		harness.Must(t, err)
		if want := "configmap/before"; strings.TrimSpace(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})

	t.Run("old clients reach a restarted API server", func(t *testing.T) {
		before := cp.Process(controlplane.APIServer).PID()
		harness.Must(t, cp.Restart(ctx, controlplane.APIServer))
		if cp.Process(controlplane.APIServer).PID() == before {
			t.Error("the API server is the same process")
		}
		_, err := core.Namespaces().Get(ctx, "default", metav1.GetOptions{})
		harness.Must(t, err)
	})

	t.Run("Stop leaves nothing", func(t *testing.T) {
		cp.Stop()
		for _, c := range []controlplane.Component{controlplane.Etcd, controlplane.APIServer, controlplane.ControllerManager, controlplane.Scheduler} {
			if _, exited := cp.Process(c).Exited(); !exited {
				t.Errorf("%s still runs", c)
			}
		}
		if _, err := os.Stat(cp.Dir()); !os.IsNotExist(err) {
			t.Errorf("its folder remains: %v", err)
		}
	})
}
