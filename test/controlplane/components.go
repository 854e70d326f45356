package controlplane

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/test/process"
)

// DefaultControllers are those that bind and protect volumes, delete namespaces, collect garbage and aggregate roles.
var DefaultControllers = []string{
	"persistentvolume-binder-controller",
	"persistentvolume-protection-controller",
	"persistentvolumeclaim-protection-controller",
	"volumeattributesclass-protection-controller",
	"namespace-controller",
	"garbage-collector-controller",
	"clusterrole-aggregation-controller",
}

// argsAndReadiness gives a component's flags, and the check that it is ready.
func (cp *ControlPlane) argsAndReadiness(component Component) ([]string, func(context.Context) error) {
	switch component {
	case Etcd:
		return cp.etcdArgs(), cp.etcdReady
	case APIServer:
		return cp.apiServerArgs(), cp.apiServerReady
	case ControllerManager:
		return cp.controllerManagerArgs(), cp.binderReady
	default:
		// Pods wait in the API until the scheduler is up, so nothing needs to wait here.
		return cp.controllerArgs(), func(context.Context) error { return nil }
	}
}

// env trades memory for the time spent collecting garbage, since the API server uses most of a test's processor time.
func (cp *ControlPlane) env() []string {
	if cp.options.Stock {
		return nil
	}
	return []string{"GOGC=400", "GOMEMLIMIT=1GiB"}
}

func (cp *ControlPlane) etcdData() string { return filepath.Join(cp.dir, "etcd") }

func (cp *ControlPlane) etcdArgs() []string {
	return []string{
		"--data-dir=" + cp.etcdData(),
		"--listen-client-urls=" + cp.EtcdURL(),
		"--advertise-client-urls=" + cp.EtcdURL(),
		"--listen-peer-urls=http://" + cp.etcdPeer,
		"--initial-advertise-peer-urls=http://" + cp.etcdPeer,
		"--initial-cluster=default=http://" + cp.etcdPeer,
		"--unsafe-no-fsync",
		"--quota-backend-bytes=8589934592",
		"--log-level=warn",
	}
}

func (cp *ControlPlane) etcdReady(ctx context.Context) error {
	_, err := process.Get(ctx, http.DefaultClient, cp.EtcdURL()+"/health")
	return err
}

func (cp *ControlPlane) apiServerArgs() []string {
	host, port, _ := strings.Cut(cp.apiAddress, ":")
	return []string{
		"--etcd-servers=" + cp.EtcdURL(),
		"--bind-address=" + host,
		"--advertise-address=" + host,
		"--secure-port=" + port,
		// A loopback address may not be published as the kubernetes Service's endpoint.
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.96.0.0/24",
		"--tls-cert-file=" + filepath.Join(cp.dir, certificateFile),
		"--tls-private-key-file=" + filepath.Join(cp.dir, keyFile),
		"--token-auth-file=" + filepath.Join(cp.dir, tokenFile),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + filepath.Join(cp.dir, signingKeyFile),
		"--service-account-signing-key-file=" + filepath.Join(cp.dir, signingKeyFile),
		// Nothing here creates default service accounts, or lifts a new node's not-ready taint.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
		"--feature-gates=CrossNamespaceVolumeDataSource=true",
		"--allow-privileged=true",
	}
}

func (cp *ControlPlane) apiServerReady(ctx context.Context) error {
	if err := cp.client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
		return err
	}
	// The system namespaces are created in the background, and /readyz does not wait for them.
	for _, name := range []string{metav1.NamespaceSystem, metav1.NamespaceDefault} {
		if _, err := cp.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// controllerArgs are the flags that the controller manager and the scheduler share.
func (cp *ControlPlane) controllerArgs() []string {
	return []string{"--kubeconfig=" + cp.Kubeconfig(), "--leader-elect=false", "--secure-port=0"}
}

func (cp *ControlPlane) controllerManagerArgs() []string {
	controllers := cp.options.Controllers
	if len(controllers) == 0 {
		controllers = DefaultControllers
	}
	binderResync := 2 * time.Second
	if cp.options.Stock {
		binderResync = 15 * time.Second
	}
	return append(cp.controllerArgs(),
		"--controllers="+strings.Join(controllers, ","),
		// At the stock limit of 20, tests would wait for the controller manager.
		"--kube-api-qps=2000", "--kube-api-burst=3000",
		"--pvclaimbinder-sync-period="+binderResync.String(),
		// The default folder is created at start-up, and only root may do that.
		"--flex-volume-plugin-dir="+filepath.Join(cp.dir, "flexvolume"),
	)
}

// binderReady passes once the binder has marked a probe PV Available and that PV is gone again.
func (cp *ControlPlane) binderReady(ctx context.Context) error {
	if len(cp.options.Controllers) > 0 {
		return nil // The binder may not be among them.
	}
	const name = "control-plane-readiness"
	volumes := cp.client.CoreV1().PersistentVolumes()
	pv, err := volumes.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		pv, err = volumes.Create(ctx, &corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: corev1.PersistentVolumeSpec{
				StorageClassName:       name,
				Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1")},
				AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: name, VolumeHandle: name}},
			},
		}, metav1.CreateOptions{})
	}
	if err != nil {
		return err
	}
	if pv.Status.Phase != corev1.VolumeAvailable {
		return fmt.Errorf("a probe PV is still %s", pv.Status.Phase)
	}
	pv.Finalizers = nil
	if _, err := volumes.Update(ctx, pv, metav1.UpdateOptions{}); err != nil {
		return err
	}
	return volumes.Delete(ctx, name, metav1.DeleteOptions{})
}
