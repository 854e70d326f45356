package options

import (
	"io"
	"time"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// commandLine is the state of Parse: the Options so far, and raw values that still need converting.
type commandLine struct {
	Options

	flags  *pflag.FlagSet
	groups cliflag.NamedFlagSets

	gates          map[string]bool
	labels         []string
	metricsAddress string
	help, version  bool

	problems []error
}

func newCommandLine() *commandLine {
	c := &commandLine{flags: pflag.NewFlagSet("ledger-provisioner", pflag.ContinueOnError)}
	c.flags.SetOutput(io.Discard)
	c.addConnectionFlags(c.group("Connections"))
	c.addProvisioningFlags(c.group("Provisioning"))
	c.addLedgerFlags(c.group("Orphans and audit"))
	c.addElectionFlags(c.group("Leader election"))
	c.addCapacityFlags(c.group("Storage capacity"))
	c.addNodeFlags(c.group("One sidecar per node"))
	c.addHTTPFlags(c.group("Metrics and health"))
	c.addLoggingFlags(c.group("Logging"))
	c.addGeneralFlags(c.group("General"))
	for _, group := range c.groups.FlagSets {
		c.flags.AddFlagSet(group)
	}
	addRetiredLoggingFlags(c.flags)
	return c
}

func (c *commandLine) group(title string) *pflag.FlagSet {
	fs := c.groups.FlagSet(title)
	fs.SortFlags = false
	return fs
}

func (c *commandLine) addConnectionFlags(fs *pflag.FlagSet) {
	fs.StringVar(&c.CSIAddress, "csi-address", "/run/csi/socket",
		"The driver's socket, as an absolute path or a unix:// URL.")
	fs.StringVar(&c.Kubeconfig, "kubeconfig", "",
		"Path of a kubeconfig file. With neither this nor --master, the pod's service account is used.")
	fs.StringVar(&c.Master, "master", "",
		"URL of the API server, overriding the one in the kubeconfig.")
	fs.Float32Var(&c.KubeAPI.QPS, "kube-api-qps", 100,
		"Requests per second to the API server for claims, PVs and other core objects. A negative value means no limit.")
	fs.IntVar(&c.KubeAPI.Burst, "kube-api-burst", 200,
		"Burst of requests allowed before --kube-api-qps applies.")
	fs.Float32Var(&c.IntentAPI.QPS, "intent-api-qps", 0,
		"Requests per second to the API server for intents. 0 means three times --kube-api-qps; a negative value means no limit.")
	fs.IntVar(&c.IntentAPI.Burst, "intent-api-burst", 0,
		"Burst of requests allowed before --intent-api-qps applies. 0 means three times --kube-api-burst.")
}

func (c *commandLine) addProvisioningFlags(fs *pflag.FlagSet) {
	fs.DurationVar(&c.Timeout, "timeout", 10*time.Second,
		"Timeout of each call to the driver.")
	fs.IntVar(&c.Workers, "worker-threads", 100,
		"How many volumes can be provisioned at once, and how many deleted.")
	fs.DurationVar(&c.RetryStart, "retry-interval-start", time.Second,
		"Wait after an object's first failure. It doubles with each further failure.")
	fs.DurationVar(&c.RetryMax, "retry-interval-max", 5*time.Minute,
		"Longest wait between retries.")
	fs.StringVar(&c.VolumeNamePrefix, "volume-name-prefix", "pvc",
		"Prefix of the name of each new volume, PV and intent. A dash and the claim's UID follow.")
	fs.IntVar(&c.VolumeNameUUIDLength, "volume-name-uuid-length", -1,
		"Use only this many digits of the claim's UID in names, from 1 to 32. Fewer digits make collisions more likely. -1 keeps the whole UID.")
	fs.StringVar(&c.DefaultFSType, "default-fstype", "",
		"File system for classes that do not specify one.")
	fs.BoolVar(&c.ExtraCreateMetadata, "extra-create-metadata", false,
		"Pass the claim's name and namespace, and the PV's name, to the driver as parameters.")
	fs.BoolVar(&c.StrictTopology, "strict-topology", false,
		"With WaitForFirstConsumer, offer the driver the selected node's topology and no other.")
	fs.BoolVar(&c.ImmediateTopology, "immediate-topology", true,
		"With Immediate binding and no allowed topologies, offer the driver the topologies of all its nodes. If false, offer none.")
	fs.BoolVar(&c.ControllerPublishReadOnly, "controller-publish-readonly", false,
		"Mark a PV read-only if its claim's only access mode is ReadOnlyMany.")
	fs.BoolVar(&c.PreventVolumeModeConversion, "prevent-volume-mode-conversion", true,
		"Refuse to restore a snapshot into another volume mode, unless its VolumeSnapshotContent allows that.")
	fs.IntVar(&c.CloningProtectionThreads, "cloning-protection-threads", 1,
		"How many source claims of clones can be released at once.")
	fs.DurationVar(&c.SnapshotSweepInterval, "snapshot-orphan-sweep-interval", 5*time.Minute,
		"How often to look for finalizers that csi-provisioner left on snapshots. 0 turns this off.")
}

func (c *commandLine) addLedgerFlags(fs *pflag.FlagSet) {
	fs.DurationVar(&c.Orphan.GracePeriod, "orphan-grace-period", time.Minute,
		"How long an unused volume is kept after its claim is deleted.")
	fs.DurationVar(&c.Orphan.ResolveTimeout, "orphan-resolve-timeout", 6*time.Hour,
		"How long to keep asking the driver for an orphan's volume handle before the intent is held as Unresolved. It is also held after six failed attempts.")
	fs.StringVar((*string)(&c.Orphan.Policy), "orphan-policy", string(v1alpha1.OrphanPolicyDelete),
		"What to do with an unused volume whose claim was deleted: Delete it, or Hold it for an operator.")
	fs.IntVar(&c.Orphan.MaxPerNamespace, "orphan-max-per-namespace", 50,
		"While a namespace has this many orphans of one class being cleaned up, its new claims of that class wait. Orphans do not count against any ResourceQuota.")
	fs.DurationVar(&c.Audit.Interval, "audit-interval", 0,
		"How often to list the driver's volumes, and record those with no PV and no intent as Untracked. The audit never deletes. 0 turns this off.")
	fs.IntVar(&c.Audit.MaxUntracked, "audit-max-untracked", 1000,
		"Maximum number of Untracked intents that the audit keeps for this driver.")
}

func (c *commandLine) addElectionFlags(fs *pflag.FlagSet) {
	fs.BoolVar(&c.Election.Enabled, "leader-election", false,
		"Keep the Lease on exit, as csi-provisioner does. The sidecar acquires csi-provisioner's Lease even without this flag, but then always releases it on exit.")
	fs.StringVar(&c.Election.Namespace, "leader-election-namespace", "",
		`Namespace of the Lease. If empty: POD_NAMESPACE, else the service account's, else "default".`)
	fs.DurationVar(&c.Election.LeaseDuration, "leader-election-lease-duration", 15*time.Second,
		"How long a standby waits before it takes over a Lease that is not being renewed.")
	fs.DurationVar(&c.Election.RenewDeadline, "leader-election-renew-deadline", 10*time.Second,
		"How long the leader tries to renew the Lease before it exits.")
	fs.DurationVar(&c.Election.RetryPeriod, "leader-election-retry-period", 5*time.Second,
		"Wait between attempts to acquire or renew the Lease.")
	fs.StringSliceVar(&c.labels, "leader-election-labels", nil,
		"Labels that the leader puts on the Lease, as key:value,key:value.")
}

func (c *commandLine) addCapacityFlags(fs *pflag.FlagSet) {
	fs.BoolVar(&c.Capacity.Enabled, "enable-capacity", false,
		"Publish the driver's free space as CSIStorageCapacity objects. Needs NAMESPACE and POD_NAME.")
	fs.IntVar(&c.Capacity.Threads, "capacity-threads", 1,
		"How many capacity objects can be refreshed at once.")
	fs.DurationVar(&c.Capacity.PollInterval, "capacity-poll-interval", time.Minute,
		"How often to ask the driver for its free space.")
	fs.BoolVar(&c.Capacity.ForImmediateBinding, "capacity-for-immediate-binding", false,
		"Also publish capacity for classes with Immediate binding.")
	fs.IntVar(&c.Capacity.OwnerRefLevel, "capacity-ownerref-level", 1,
		"Owner of the capacity objects, in steps up from the pod: 0 is the pod, 1 its StatefulSet or DaemonSet, 2 its Deployment, -1 none.")
	fs.Float32Var(&c.Capacity.API.QPS, "kube-api-capacity-qps", 1,
		"Requests per second to the API server for capacity objects. A negative value means no limit.")
	fs.IntVar(&c.Capacity.API.Burst, "kube-api-capacity-burst", 5,
		"Burst of requests allowed before --kube-api-capacity-qps applies.")
}

func (c *commandLine) addNodeFlags(fs *pflag.FlagSet) {
	fs.BoolVar(&c.Node.Enabled, "node-deployment", false,
		"Serve only the volumes of the node named by NODE_NAME.")
	fs.BoolVar(&c.Node.ImmediateBinding, "node-deployment-immediate-binding", true,
		"Compete with the other nodes for claims with Immediate binding.")
	fs.DurationVar(&c.Node.BaseDelay, "node-deployment-base-delay", 20*time.Second,
		"Upper limit of the random wait before the first attempt to take a claim with Immediate binding.")
	fs.DurationVar(&c.Node.MaxDelay, "node-deployment-max-delay", time.Minute,
		"Longest wait before any attempt to take a claim with Immediate binding.")
}

func (c *commandLine) addHTTPFlags(fs *pflag.FlagSet) {
	fs.StringVar(&c.HTTP.Endpoint, "http-endpoint", "",
		"Address on which to serve metrics and health, such as :8080. If empty, no port is opened.")
	fs.StringVar(&c.metricsAddress, "metrics-address", "",
		"Deprecated name of --http-endpoint. Give only one of the two.")
	fs.StringVar(&c.HTTP.MetricsPath, "metrics-path", "/metrics",
		"Path of the metrics.")
	fs.BoolVar(&c.HTTP.Pprof, "enable-pprof", false,
		"Also serve Go's profiles, under /debug/pprof/.")
}

func (c *commandLine) addGeneralFlags(fs *pflag.FlagSet) {
	fs.Var(cliflag.NewMapStringBool(&c.gates), "feature-gates",
		"Feature gates, as Name=true,Other=false. Can be repeated.")
	fs.Bool("automaxprocs", false,
		"Has no effect: since Go 1.25 the runtime derives GOMAXPROCS from the container's CPU quota.")
	fs.BoolVar(&c.version, "version", false, "Print the version and exit.")
	fs.BoolVarP(&c.help, "help", "h", false, "Print the flags and exit.")
}
