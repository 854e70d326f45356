package options

import (
	"fmt"
	"strings"
)

const helpIntroduction = `ledger-provisioner creates and deletes a CSI driver's volumes, and records each request before it is sent.
It replaces csi-provisioner, and takes the same flags.
`

const helpGatesAndEnvironment = `
Feature gates:
  Topology (default true)
      Pass topology requirements to a driver that supports them.
  VolumeAttributesClass (default true)
      Pass the parameters of a claim's VolumeAttributesClass to the driver. Unless it is set, it is off in a
      cluster that does not serve that kind.
  CrossNamespaceVolumeDataSource (default false)
      Allow a data source in another namespace, if a ReferenceGrant there permits it.
  ReleaseLeaderElectionOnExit (default false)
      Release the Lease on SIGTERM, so that a standby need not wait for it to expire.
  AllAlpha (default false)
      The default for CrossNamespaceVolumeDataSource and ReleaseLeaderElectionOnExit.

Environment:
  KUBECONFIG     Path of a kubeconfig file. It overrides --kubeconfig.
  POD_NAMESPACE  Namespace of the Lease, unless --leader-election-namespace is given.
  NODE_NAME      This node's name. Required with --node-deployment.
  NAMESPACE      The pod's namespace, where capacity objects are created. Required with --enable-capacity.
  POD_NAME       The pod's name. Required with --enable-capacity, unless --capacity-ownerref-level is -1.
`

// Help returns the output of --help.
func Help() string {
	const width = 120
	groups := newCommandLine().groups
	var text strings.Builder
	for _, group := range groups.Order {
		fmt.Fprintf(&text, "\n%s:\n%s", group, groups.FlagSets[group].FlagUsagesWrapped(width))
	}
	return helpIntroduction + text.String() + helpGatesAndEnvironment
}
