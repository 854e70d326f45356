// Package options reads the sidecar's command line and environment, which are
// those of csi-provisioner plus the ledger's own flags.
//
// Invariant: Options that Parse returns are valid and resolved, and each
// retired flag, retired gate or overridden value is named in their Warnings.
package options

import (
	"fmt"
	"time"

	logsapi "k8s.io/component-base/logs/api/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// Options is the sidecar's configuration. The flags' help texts explain each value.
type Options struct {
	// CSIAddress is the absolute path of the driver's socket.
	CSIAddress string
	// Kubeconfig and Master are both empty for the in-cluster configuration.
	Kubeconfig string
	Master     string
	KubeAPI    RateLimit
	IntentAPI  RateLimit

	Timeout time.Duration
	Workers int
	// RetryStart is never above RetryMax.
	RetryStart time.Duration
	RetryMax   time.Duration

	VolumeNamePrefix string
	// VolumeNameUUIDLength is -1, or from 1 to 32.
	VolumeNameUUIDLength        int
	DefaultFSType               string
	ExtraCreateMetadata         bool
	StrictTopology              bool
	ImmediateTopology           bool
	ControllerPublishReadOnly   bool
	PreventVolumeModeConversion bool
	CloningProtectionThreads    int
	// SnapshotSweepInterval is 0 when the sweep is off.
	SnapshotSweepInterval time.Duration

	Capacity Capacity
	Node     Node
	Election Election
	HTTP     HTTP
	Gates    Gates
	Orphan   Orphan
	Audit    Audit

	// Warnings are logged by ApplyLogging.
	Warnings []string

	logging logsapi.LoggingConfiguration
}

// RateLimit is a token bucket for API requests. Both values are positive.
type RateLimit struct {
	QPS   float32
	Burst int
}

// Capacity configures CSIStorageCapacity objects. It is checked only if Enabled.
type Capacity struct {
	Enabled             bool
	Threads             int
	PollInterval        time.Duration
	ForImmediateBinding bool
	// OwnerRefLevel is -1 for no owner; only then can PodName be empty.
	OwnerRefLevel int
	API           RateLimit
	Namespace     string
	PodName       string
}

// Node configures a sidecar that runs on each node. It is checked only if Enabled.
type Node struct {
	Enabled          bool
	Name             string
	ImmediateBinding bool
	// BaseDelay can be 0, and is never above MaxDelay.
	BaseDelay time.Duration
	MaxDelay  time.Duration
}

// Election configures the Lease, which is always taken except with --node-deployment.
type Election struct {
	// Enabled is --leader-election. Without it, the Lease is always released on exit.
	Enabled bool
	// Namespace is where the Lease is. It is never empty.
	Namespace     string
	LeaseDuration time.Duration
	RenewDeadline time.Duration
	RetryPeriod   time.Duration
	Labels        map[string]string
}

// HTTP configures the server for metrics, health and profiles.
type HTTP struct {
	// Endpoint is empty if no server runs.
	Endpoint    string
	MetricsPath string
	Pprof       bool
}

// Gates are the feature gates that have an effect.
type Gates struct {
	Topology bool
	// VolumeAttributesClass is nil unless it was set: the cluster's API then decides.
	VolumeAttributesClass          *bool
	CrossNamespaceVolumeDataSource bool
	ReleaseLeaderElectionOnExit    bool
}

// Orphan says what happens to a volume whose claim was deleted before it got a PV.
type Orphan struct {
	GracePeriod     time.Duration
	ResolveTimeout  time.Duration
	Policy          v1alpha1.OrphanPolicy
	MaxPerNamespace int
}

// Audit configures the comparison of the backend's volumes with the ledger.
type Audit struct {
	// Interval is 0 when the audit is off.
	Interval     time.Duration
	MaxUntracked int
}

// ExitError says that the program must end with Code: 0 after --help or
// --version, 2 if the command line cannot be parsed, 1 if a value is unusable.
type ExitError struct {
	Code int
	// Err has not been printed. It is nil if Code is 0.
	Err error
}

func (e *ExitError) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("exit status %d", e.Code)
	}
	return e.Err.Error()
}

func (e *ExitError) Unwrap() error { return e.Err }
