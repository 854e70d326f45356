package plugin_test

import (
	"slices"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
)

func TestDoctorSaysThatAnAccountDoesNotExist(t *testing.T) {
	o := withoutSidecar(t)
	o.Class("standard").Create()
	o.run("doctor", "--driver", o.DriverName, "--service-account=mistyped").
		want(1, o.Namespace+"/mistyped", "no such service account", "--service-account").without("it may not", "grant")
}

func TestDoctorFailsWhenItCannotCheckTheSidecarsRights(t *testing.T) {
	o := withoutSidecar(t)
	o.Class("standard").Create()
	needed := []string{"clusterrolebindings", "serviceaccounts", "subjectaccessreviews"}
	for i, lacked := range needed {
		user := o.as("no-"+lacked, rbacv1.PolicyRule{
			APIGroups: []string{"*"}, Verbs: []string{"get", "list", "create"},
			Resources: slices.Concat(needed[:i], needed[i+1:], []string{
				"volumeprovisioningintents", "volumedeletions", "deletionpauses", "persistentvolumes", "persistentvolumeclaims", "storageclasses", "leases", "nodes",
			}),
		})
		o.run("doctor", "--driver", o.DriverName, user).want(1, "not checked", lacked, "volume-ledger-operator", "1 check failed")
	}
}
