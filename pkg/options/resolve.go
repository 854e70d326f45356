package options

import (
	"fmt"
	"net"
	"path"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

const (
	// intentRateFactor is the default rate limit for intents, as a multiple of that for core objects.
	intentRateFactor = 3
	// unlimited is a rate that no API server reaches. With it, code that uses a
	// RateLimit needs no special case for "no limit".
	unlimited = 1_000_000

	uidDigits = 32
	// maxPrefix leaves room for a dash and a UID in the 128 bytes that CSI allows a name.
	maxPrefix = 128 - len("-") - 36

	// leaseJitter is the factor by which client-go can stretch the retry period.
	leaseJitter = 1.2
)

func (c *commandLine) resolveConnections() {
	socket := strings.TrimPrefix(c.CSIAddress, "unix://")
	c.require(path.IsAbs(socket), "csi-address", "give the socket's absolute path, as /csi/csi.sock or unix:///csi/csi.sock")
	c.CSIAddress = socket

	if !c.resolveRateLimit(&c.KubeAPI, "kube-api") {
		return // Limits derived from a bad one would only repeat the message.
	}
	if c.IntentAPI.QPS == 0 {
		c.IntentAPI.QPS = intentRateFactor * c.KubeAPI.QPS
	}
	if c.IntentAPI.Burst == 0 {
		c.IntentAPI.Burst = intentRateFactor * c.KubeAPI.Burst
	}
	c.resolveRateLimit(&c.IntentAPI, "intent-api")
}

// resolveRateLimit reads a negative rate as client-go does: no limit.
func (c *commandLine) resolveRateLimit(limit *RateLimit, flagPrefix string) (valid bool) {
	if limit.QPS < 0 {
		*limit = RateLimit{QPS: unlimited, Burst: unlimited}
	}
	c.require(limit.QPS > 0, flagPrefix+"-qps", "give a rate above 0, or -1 for no limit")
	c.require(limit.Burst > 0, flagPrefix+"-burst", "give a number above 0")
	*limit = RateLimit{QPS: min(limit.QPS, unlimited), Burst: min(limit.Burst, unlimited)}
	return limit.QPS > 0 && limit.Burst > 0
}

func (c *commandLine) resolveProvisioning() {
	c.requirePositive(c.Timeout > 0, "timeout")
	c.requirePositive(c.Workers > 0, "worker-threads")
	c.requirePositive(c.CloningProtectionThreads > 0, "cloning-protection-threads")
	c.requirePositive(c.RetryStart > 0, "retry-interval-start")
	c.requirePositive(c.RetryMax > 0, "retry-interval-max")
	if c.RetryStart > c.RetryMax {
		c.warn("--retry-interval-start is above --retry-interval-max, so every wait is %s", c.RetryMax)
		c.RetryStart = c.RetryMax
	}
	c.require(c.SnapshotSweepInterval >= 0, "snapshot-orphan-sweep-interval", "give a duration such as 5m, or 0 for no sweep")

	prefix, length := c.VolumeNamePrefix, c.VolumeNameUUIDLength
	c.require(len(prefix) <= maxPrefix && len(validation.IsDNS1123Subdomain(prefix+"-0")) == 0, "volume-name-prefix",
		fmt.Sprintf("it starts the names of PVs, so give 1 to %d lower-case letters, digits, dashes and dots, such as pvc", maxPrefix))
	c.require(length == -1 || length >= 1 && length <= uidDigits, "volume-name-uuid-length",
		"give a number from 1 to 32, or -1 for the whole UID")
}

func (c *commandLine) resolveLedger() {
	c.require(c.Orphan.GracePeriod >= 0, "orphan-grace-period", "give a duration such as 1m, or 0 for no wait")
	c.requirePositive(c.Orphan.ResolveTimeout > 0, "orphan-resolve-timeout")
	c.require(c.Orphan.Policy == v1alpha1.OrphanPolicyDelete || c.Orphan.Policy == v1alpha1.OrphanPolicyHold,
		"orphan-policy", "give Delete or Hold")
	c.requirePositive(c.Orphan.MaxPerNamespace > 0, "orphan-max-per-namespace")
	c.require(c.Audit.Interval >= 0, "audit-interval", "give a duration such as 6h, or 0 for no audit")
	c.requirePositive(c.Audit.MaxUntracked > 0, "audit-max-untracked")
}

func (c *commandLine) resolveElection() {
	e := &c.Election
	if c.Node.Enabled {
		if e.Enabled {
			c.warn("--leader-election has no effect with --node-deployment, where every node's sidecar acts")
		}
		return
	}
	if len(validation.IsDNS1123Label(e.Namespace)) > 0 {
		c.fail("%q is not the name of a namespace: fix --leader-election-namespace or %s", e.Namespace, envPodNamespace)
	}
	c.requirePositive(e.RetryPeriod > 0, "leader-election-retry-period")
	c.require(e.RenewDeadline.Seconds() > leaseJitter*max(e.RetryPeriod.Seconds(), 0), "leader-election-renew-deadline",
		fmt.Sprintf("give more than %v times --leader-election-retry-period, which is %s", leaseJitter, e.RetryPeriod))
	c.require(e.LeaseDuration > e.RenewDeadline, "leader-election-lease-duration",
		fmt.Sprintf("give more than --leader-election-renew-deadline, which is %s", e.RenewDeadline))

	for _, label := range c.labels {
		key, value, ok := strings.Cut(label, ":")
		if !ok || len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			c.fail("--leader-election-labels cannot contain %q: give Kubernetes labels as key:value,key:value", label)
		}
		if e.Labels == nil {
			e.Labels = map[string]string{}
		}
		e.Labels[key] = value
	}
}

func (c *commandLine) resolveCapacity() {
	if !c.Capacity.Enabled {
		return
	}
	c.requirePositive(c.Capacity.Threads > 0, "capacity-threads")
	c.requirePositive(c.Capacity.PollInterval > 0, "capacity-poll-interval")
	c.require(c.Capacity.OwnerRefLevel >= -1, "capacity-ownerref-level", "give the steps from the pod to the owner, or -1 for no owner")
	c.resolveRateLimit(&c.Capacity.API, "kube-api-capacity")
	c.requireVariable(c.Capacity.Namespace, envNamespace, "enable-capacity", "metadata.namespace")
	if c.Capacity.OwnerRefLevel >= 0 {
		c.requireVariable(c.Capacity.PodName, envPodName, "enable-capacity", "metadata.name")
	}
}

func (c *commandLine) resolveNode() {
	n := &c.Node
	if !n.Enabled {
		return
	}
	c.requireVariable(n.Name, envNodeName, "node-deployment", "spec.nodeName")
	c.require(n.BaseDelay >= 0, "node-deployment-base-delay", "give a duration such as 20s, or 0 for no wait")
	c.require(n.MaxDelay >= 0, "node-deployment-max-delay", "give a duration such as 1m, or 0 for no wait")
	if n.BaseDelay > n.MaxDelay {
		c.warn("--node-deployment-base-delay is above --node-deployment-max-delay, so it is lowered to %s", n.MaxDelay)
		n.BaseDelay = n.MaxDelay
	}
}

func (c *commandLine) requireVariable(value, variable, flag, podField string) {
	if value == "" {
		c.fail("--%s needs the environment variable %s: set it from the pod's %s, with a fieldRef", flag, variable, podField)
	}
}

func (c *commandLine) resolveHTTP() {
	h, flag := &c.HTTP, "http-endpoint"
	if c.metricsAddress != "" {
		if h.Endpoint != "" {
			c.fail("--http-endpoint and --metrics-address are both set: drop --metrics-address")
			return
		}
		c.warn("--metrics-address is deprecated; use --http-endpoint")
		h.Endpoint, flag = c.metricsAddress, "metrics-address"
	}
	if h.Endpoint == "" {
		if h.Pprof {
			c.warn("--enable-pprof has no effect without --http-endpoint")
		}
		return
	}
	_, port, _ := net.SplitHostPort(h.Endpoint) // The port is empty after an error.
	_, err := strconv.ParseUint(port, 10, 16)
	c.require(err == nil, flag, "give a port after a colon, as :8080 or 127.0.0.1:8080")

	// A ServeMux reads spaces and braces as a pattern, and panics at a bad one.
	plain := path.IsAbs(h.MetricsPath) && !strings.ContainsAny(h.MetricsPath, " \t{}")
	taken := strings.HasPrefix(h.MetricsPath, "/healthz") || strings.HasPrefix(h.MetricsPath, "/debug/pprof")
	c.require(plain && !taken, "metrics-path", "give a path such as /metrics, outside /healthz and /debug/pprof")
}
