package harness

import (
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func rule(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

// referenceClusterRules are the verbs that external-provisioner uses with every feature on,
// and so all that a driver's chart can be trusted to grant. There is no update on PVs,
// and no get or patch on claims.
func referenceClusterRules() []rbacv1.PolicyRule {
	const storage, snapshot = "storage.k8s.io", "snapshot.storage.k8s.io"
	return []rbacv1.PolicyRule{
		rule("", "persistentvolumes", "get", "list", "watch", "create", "patch", "delete"),
		rule("", "persistentvolumeclaims", "list", "watch", "update"),
		rule("", "events", "create", "patch"),
		rule("", "nodes", "list", "watch"),
		rule("", "secrets", "get"),
		rule(storage, "storageclasses", "list", "watch"),
		rule(storage, "csinodes", "list", "watch"),
		rule(storage, "volumeattachments", "list", "watch"),
		rule(storage, "volumeattributesclasses", "get"),
		rule(snapshot, "volumesnapshots", "get", "list", "watch", "update"),
		rule(snapshot, "volumesnapshotcontents", "get"),
		rule("gateway.networking.k8s.io", "referencegrants", "list", "watch"),
	}
}

// referenceNamespaceRules are the rest, which hold in the sidecar's own namespace.
func referenceNamespaceRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		rule("coordination.k8s.io", "leases", "get", "create", "update"),
		rule("storage.k8s.io", "csistoragecapacities", "list", "watch", "create", "update", "delete"),
		rule("", "pods", "get"),
		rule("apps", "replicasets", "get"),
	}
}

func accountSubject(name string) rbacv1.Subject {
	return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: SystemNamespace, Name: name}
}

// newAccount makes a service account in SystemNamespace, and returns its kubeconfig once the rules are in force.
func (c *Cluster) newAccount(t T, name string, clusterRules, namespaceRules []rbacv1.PolicyRule) string {
	t.Helper()
	global, local := metav1.ObjectMeta{Name: name}, metav1.ObjectMeta{Name: name, Namespace: SystemNamespace}
	subjects := []rbacv1.Subject{accountSubject(name)}
	for _, object := range []client.Object{
		&rbacv1.ClusterRole{ObjectMeta: global, Rules: clusterRules},
		&rbacv1.ClusterRoleBinding{ObjectMeta: global, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name}},
		&rbacv1.Role{ObjectMeta: local, Rules: namespaceRules},
		&rbacv1.RoleBinding{ObjectMeta: local, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name}},
	} {
		Must(t, c.Client.Create(t.Context(), object))
	}
	for _, rules := range [][]rbacv1.PolicyRule{clusterRules, namespaceRules} {
		if len(rules) > 0 {
			c.waitGranted(t, name, rules[0])
		}
	}
	path, err := c.ServiceAccountKubeconfig(t.Context(), SystemNamespace, name)
	Must(t, err)
	return path
}

// waitGranted covers the moment between storing a binding and the authorizer seeing it.
func (c *Cluster) waitGranted(t T, account string, r rbacv1.PolicyRule) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%s may %s %s", account, r.Verbs[0], r.Resources[0]), func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:" + SystemNamespace + ":" + account,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: SystemNamespace, Group: r.APIGroups[0], Resource: r.Resources[0], Verb: r.Verbs[0],
			},
		}}
		if err := c.Client.Create(t.Context(), review); err != nil {
			return err
		}
		return Expect(review.Status.Allowed, "it is denied")
	})
}

// KubeconfigWithout makes an account that has the sidecar's rights less some verbs on one
// resource, such as "persistentvolumes" or "volumeprovisioningintents/status".
func (w *World) KubeconfigWithout(resource string, verbs ...string) string {
	w.t.Helper()
	var granted []rbacv1.PolicyRule
	var bindings rbacv1.ClusterRoleBindingList
	w.List(&bindings)
	for _, binding := range bindings.Items {
		if slices.Contains(binding.Subjects, accountSubject(SidecarAccount)) {
			role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: binding.RoleRef.Name}}
			w.Refresh(role)
			granted = append(granted, role.Rules...)
		}
	}
	return w.Cluster.newAccount(w.t, w.Name(fmt.Sprintf("account-%d", w.serial.Add(1))),
		without(granted, resource, verbs), without(referenceNamespaceRules(), resource, verbs))
}

func without(rules []rbacv1.PolicyRule, resource string, verbs []string) []rbacv1.PolicyRule {
	var kept []rbacv1.PolicyRule
	for _, r := range rules {
		for _, name := range r.Resources {
			single := *r.DeepCopy()
			single.Resources = []string{name}
			if name == resource {
				single.Verbs = slices.DeleteFunc(single.Verbs, func(verb string) bool { return slices.Contains(verbs, verb) })
			}
			if len(single.Verbs) > 0 {
				kept = append(kept, single)
			}
		}
	}
	return kept
}
