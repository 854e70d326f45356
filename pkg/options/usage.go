package options

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

const (
	envKubeconfig   = "KUBECONFIG"
	envPodNamespace = "POD_NAMESPACE"
	envNodeName     = "NODE_NAME"
	envNamespace    = "NAMESPACE"
	envPodName      = "POD_NAME"
)

// Flag documents a flag, a feature gate or an environment variable.
type Flag struct {
	// Name has no leading dashes.
	Name    string
	Default string
	Help    string
	// Group is the heading under which a flag is listed.
	Group string
}

// Usage lists the flags, group by group. The retired ones are left out.
func Usage() []Flag {
	var flags []Flag
	groups := newCommandLine().groups
	for _, group := range groups.Order {
		groups.FlagSets[group].VisitAll(func(f *pflag.Flag) {
			// pflag writes an empty list as [].
			flags = append(flags, Flag{Name: f.Name, Default: strings.Trim(f.DefValue, "[]"), Help: f.Usage, Group: group})
		})
	}
	return flags
}

// GateUsage lists the feature gates that have an effect.
func GateUsage() []Flag {
	return []Flag{
		{Name: gateTopology, Default: "true", Help: "Pass topology requirements to a driver that supports them."},
		{Name: gateAttributesClass, Default: "true",
			Help: "Pass the parameters of a claim's VolumeAttributesClass to the driver. Unless set, it is off in a cluster that serves no version of that kind."},
		{Name: gateCrossNamespace, Default: "false", Help: "Allow a data source in another namespace, given a ReferenceGrant there."},
		{Name: gateReleaseLease, Default: "false", Help: "Give up the lease on SIGTERM, so that a standby need not wait for it to expire."},
		{Name: gateAllAlpha, Default: "false", Help: "The value of " + gateCrossNamespace + " and " + gateReleaseLease + ", where they are not set."},
	}
}

// EnvironmentUsage lists the environment variables.
func EnvironmentUsage() []Flag {
	return []Flag{
		{Name: envKubeconfig, Help: "Path of a kubeconfig file. It overrides --kubeconfig."},
		{Name: envPodNamespace, Help: "Namespace of the lease, unless --leader-election-namespace is given."},
		{Name: envNodeName, Help: "This node's name. Required with --node-deployment."},
		{Name: envNamespace, Help: "The pod's namespace, where capacity objects go. Required with --enable-capacity."},
		{Name: envPodName, Help: "The pod's name. Required with --enable-capacity, unless --capacity-ownerref-level is -1."},
	}
}

func (c *commandLine) helpText() string {
	const width = 120
	var text strings.Builder
	text.WriteString("ledger-provisioner creates and deletes a CSI driver's volumes, and records each request before it is sent.\n" +
		"It takes the place of csi-provisioner, with the same flags.\n")
	for _, group := range c.groups.Order {
		fmt.Fprintf(&text, "\n%s:\n%s", group, c.groups.FlagSets[group].FlagUsagesWrapped(width))
	}
	text.WriteString("\nFeature gates:\n")
	for _, gate := range GateUsage() {
		fmt.Fprintf(&text, "  %s (default %s)\n      %s\n", gate.Name, gate.Default, gate.Help)
	}
	text.WriteString("\nEnvironment:\n")
	for _, variable := range EnvironmentUsage() {
		fmt.Fprintf(&text, "  %-14s %s\n", variable.Name, variable.Help)
	}
	return text.String()
}
