package preflight

import (
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// Needs says which of the features that need extra rights are in use.
type Needs struct {
	// Topology is true if Nodes and CSINodes are watched.
	Topology bool
	// Attachments is true for a driver that attaches volumes.
	Attachments bool
	// Clones is true for a driver that clones volumes.
	Clones bool
	// CrossNamespace is true if sources may be in other namespaces.
	CrossNamespace bool
	// PerNode is true if each node runs its own sidecar.
	PerNode bool
	// LeaseNamespace and CapacityNamespace are empty if there is no such object.
	LeaseNamespace, CapacityNamespace string
	// LeaseName is checked too, so that a role that is limited to this Lease is enough.
	LeaseName string
}

// Permission is one verb on one resource.
type Permission struct {
	Verb, Group, Resource, Subresource string
	// Namespace is empty for the whole cluster, and Name for every object.
	Namespace, Name string
	// Ledger is true if our chart grants the right. The others are those of
	// csi-provisioner, which the driver's own role grants.
	Ledger bool
}

// String describes the permission as in "update leases.coordination.k8s.io in namespace storage".
func (p Permission) String() string { return p.Verb + " " + p.object() }

func (p Permission) object() string {
	s := schema.GroupResource{Group: p.Group, Resource: p.Resource}.String()
	if p.Subresource != "" {
		s += "/" + p.Subresource
	}
	if p.Name != "" {
		s += " named " + p.Name
	}
	if p.Namespace != "" {
		s += " in namespace " + p.Namespace
	}
	return s
}

// Attributes is the permission as an access review asks for it.
func (p Permission) Attributes() *authorizationv1.ResourceAttributes {
	return &authorizationv1.ResourceAttributes{
		Verb: p.Verb, Group: p.Group, Resource: p.Resource, Subresource: p.Subresource, Namespace: p.Namespace, Name: p.Name,
	}
}

// Describe joins consecutive verbs that one role grants on the same resource, as in
// "list/watch nodes, patch events".
func Describe(permissions []Permission) string {
	var s strings.Builder
	for i, p := range permissions {
		if i+1 < len(permissions) && permissions[i+1].object() == p.object() && permissions[i+1].Ledger == p.Ledger {
			s.WriteString(p.Verb + "/")
		} else {
			s.WriteString(p.String() + ", ")
		}
	}
	return strings.TrimSuffix(s.String(), ", ")
}

// Permissions lists the rights without which the sidecar does not start. Those
// on secrets, snapshots and attributes classes are not among them: without them, only
// the claims that use such an object fail, each with an event.
func (n Needs) Permissions() []Permission {
	const storage, coordination = "storage.k8s.io", "coordination.k8s.io"
	var all []Permission
	need := func(p Permission, verbs ...string) {
		for _, p.Verb = range verbs {
			all = append(all, p)
		}
	}
	need(Permission{Ledger: true, Group: v1alpha1.GroupName, Resource: v1alpha1.Plural}, "get", "list", "watch", "create", "update", "delete")
	need(Permission{Ledger: true, Group: v1alpha1.GroupName, Resource: v1alpha1.Plural, Subresource: "status"}, "update")
	need(Permission{Ledger: true, Group: v1alpha1.GroupName, Resource: v1alpha1.DeletionPlural}, "get", "list", "create", "delete")
	need(Permission{Ledger: true, Group: v1alpha1.GroupName, Resource: v1alpha1.PausePlural}, "get", "list", "watch")
	need(Permission{Ledger: true, Resource: "events"}, "list")
	need(Permission{Ledger: true, Resource: "persistentvolumeclaims"}, "get")
	need(Permission{Ledger: true, Resource: "persistentvolumes"}, "get")
	need(Permission{Ledger: true, Group: storage, Resource: "storageclasses"}, "get")
	need(Permission{Ledger: true, Resource: "namespaces", Name: "kube-system"}, "get")

	need(Permission{Resource: "persistentvolumes"}, "list", "watch", "create", "patch", "delete")
	need(Permission{Resource: "persistentvolumeclaims"}, "list", "watch")
	need(Permission{Group: storage, Resource: "storageclasses"}, "list", "watch")
	need(Permission{Resource: "events"}, "create", "patch")
	// Claims are written to protect a source, and to set or clear the selected node.
	if n.Clones || n.Topology || n.PerNode {
		need(Permission{Resource: "persistentvolumeclaims"}, "update")
	}
	if n.Topology {
		need(Permission{Ledger: true, Group: storage, Resource: "csinodes"}, "get")
		need(Permission{Group: storage, Resource: "csinodes"}, "list", "watch")
		need(Permission{Resource: "nodes"}, "list", "watch")
	}
	if n.Attachments {
		need(Permission{Group: storage, Resource: "volumeattachments"}, "list", "watch")
	}
	if n.CrossNamespace {
		need(Permission{Group: "gateway.networking.k8s.io", Resource: "referencegrants"}, "list", "watch")
	}
	if n.LeaseNamespace != "" {
		need(Permission{Ledger: true, Group: coordination, Resource: "leases", Namespace: n.LeaseNamespace, Name: n.LeaseName}, "get", "update")
		need(Permission{Ledger: true, Group: coordination, Resource: "leases", Namespace: n.LeaseNamespace}, "create")
	}
	if n.CapacityNamespace != "" {
		need(Permission{Group: storage, Resource: "csistoragecapacities", Namespace: n.CapacityNamespace}, "list", "watch", "create", "update", "delete")
	}
	return all
}
