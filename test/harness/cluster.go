package harness

import (
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	snapshotv1 "github.com/kubernetes-csi/external-snapshotter/client/v8/apis/volumesnapshot/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/toolbox"
)

// Where the chart and the sidecars live. Leases and capacity objects go to SystemNamespace too,
// so a test may delete its own namespace.
const (
	SystemNamespace = "volume-ledger"
	SidecarAccount  = "csi-provisioner"
	Release         = "volume-ledger"
)

// Options configures a cluster.
type Options struct {
	ControlPlane controlplane.Options
	// SnapshotCRDs and ReferenceGrantCRD install those optional kinds.
	SnapshotCRDs, ReferenceGrantCRD bool
	// NoChart leaves our CRD and role out, until InstallChart.
	NoChart bool
}

// Cluster is a control plane that is ready for a sidecar.
type Cluster struct {
	*controlplane.ControlPlane
	// Client is the administrator's. It has no cache and no rate limit.
	Client client.WithWatch
	// SidecarKubeconfig is the path of SidecarAccount's credentials.
	SidecarKubeconfig string

	worlds atomic.Int32
	// driverNames has a *sync.Mutex for each driver name that a test has chosen.
	driverNames sync.Map
}

// StartCluster starts a cluster that ends with t.
func StartCluster(t T, options Options) *Cluster {
	t.Helper()
	ctx := t.Context()
	// Without a logger, controller-runtime prints a stack trace to say that it has none.
	ctrllog.SetLogger(logr.Discard())

	cp, err := controlplane.Start(ctx, options.ControlPlane)
	Must(t, err)
	t.Cleanup(cp.Stop)
	c := &Cluster{ControlPlane: cp}

	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, ledgerv1.AddToScheme, snapshotv1.AddToScheme, gatewayv1beta1.Install)
	Must(t, kinds.AddToScheme(scheme))
	c.Client, err = client.NewWithWatch(cp.Config(), client.Options{Scheme: scheme})
	Must(t, err)

	Must(t, c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: SystemNamespace}}))
	c.SidecarKubeconfig = c.newAccount(t, SidecarAccount, referenceClusterRules(), referenceNamespaceRules())
	if options.SnapshotCRDs {
		Must(t, cp.InstallSnapshotCRDs(ctx))
	}
	if options.ReferenceGrantCRD {
		Must(t, cp.InstallReferenceGrantCRD(ctx))
	}
	if !options.NoChart {
		c.InstallChart(t)
	}
	return c
}

// InstallChart installs or upgrades the chart with helm, and binds its role to SidecarAccount.
func (c *Cluster) InstallChart(t T, helmArgs ...string) {
	t.Helper()
	root, err := toolbox.Root()
	Must(t, err)
	_, err = c.Helm(t.Context(), append([]string{
		"upgrade", "--install", Release, filepath.Join(root, "charts", "volume-ledger"), "--namespace", SystemNamespace,
		"--set", fmt.Sprintf("sidecars.serviceAccounts[0].namespace=%s,sidecars.serviceAccounts[0].name=%s", SystemNamespace, SidecarAccount),
	}, helmArgs...)...)
	Must(t, err)
	Must(t, c.WaitServed(t.Context(), ledgerv1.SchemeGroupVersion, ledgerv1.Plural, ledgerv1.DeletionPlural, ledgerv1.PausePlural))
	c.waitGranted(t, SidecarAccount, rule(ledgerv1.GroupName, ledgerv1.Plural, "create"))
}
