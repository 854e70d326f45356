package preflight

import (
	"errors"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

// The end-to-end tests cover RBAC. This test imitates a webhook authorizer, which cannot list its rules.
func TestEachRightIsAskedForWhereRulesCannotBeListed(t *testing.T) {
	client := fake.NewClientset()
	client.PrependReactor("create", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		review, ok := action.(clienttesting.CreateAction).GetObject().(*authorizationv1.SelfSubjectAccessReview)
		if !ok {
			return true, nil, errors.New("not supported")
		}
		asked := review.Spec.ResourceAttributes
		review.Status.Allowed = asked.Verb != "update" || asked.Resource != "leases" || asked.Name == "granted"
		return true, review, nil
	})
	if err := CheckAccess(t.Context(), client, Needs{LeaseNamespace: "storage", LeaseName: "granted"}); err != nil {
		t.Errorf("with every right granted: %v", err)
	}
	err := CheckAccess(t.Context(), client, Needs{LeaseNamespace: "storage", LeaseName: "other"})
	if want := "it may not update leases.coordination.k8s.io named other in namespace storage (add the account"; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want it to say %q", err, want)
	}
}
