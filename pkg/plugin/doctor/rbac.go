package doctor

import (
	"context"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/preflight"
)

// sidecarRole is the chart's ClusterRole for sidecars, which has this name in every release.
const sidecarRole = "volume-ledger-sidecar"

func sidecarAccounts(ctx context.Context, c *volumes.Client) ([]types.NamespacedName, error) {
	bindings, err := volumes.ListAll[*rbacv1.ClusterRoleBinding](ctx, "ClusterRoleBindings", c.Kube.RbacV1().ClusterRoleBindings().List)
	var accounts []types.NamespacedName
	for _, binding := range bindings {
		for _, subject := range binding.Subjects {
			account := types.NamespacedName{Namespace: subject.Namespace, Name: subject.Name}
			if binding.RoleRef.Name == sidecarRole && subject.Kind == rbacv1.ServiceAccountKind && !slices.Contains(accounts, account) {
				accounts = append(accounts, account)
			}
		}
	}
	return accounts, err
}

// checkAccounts counts a check that could not run as failed, because scripts take exit status 0 for a pass.
func (f *findings) checkAccounts(ctx context.Context, c *volumes.Client, accounts []types.NamespacedName) {
	ifMissing := "check the namespace and name given to --service-account"
	if len(accounts) == 0 {
		ifMissing = "check the namespace and name in the chart's value sidecars.serviceAccounts"
		var err error
		if accounts, err = sidecarAccounts(ctx, c); err != nil {
			f.add(topicRBAC, sidecarRole, severityFailed, "not checked: %v; this step is skipped if you name an account with --service-account", withRoleHint(err))
		} else if len(accounts) == 0 {
			f.add(topicRBAC, sidecarRole, severityWarning, "no service account is bound to this role; set the chart's value sidecars.serviceAccounts, or name one with --service-account")
		}
	}
	for _, account := range accounts {
		if err := f.checkAccount(ctx, c, account, ifMissing); err != nil {
			f.add(topicRBAC, account.String(), severityFailed, "not checked: %v", withRoleHint(err))
		}
	}
}

func withRoleHint(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; the chart's role %s has that permission", err, cli.OperatorRole)
	}
	return err
}

// checkAccount fails if the account lacks a permission that every sidecar needs. It only warns of the others, because
// whether they are needed depends on the sidecar's flags and on its driver.
func (f *findings) checkAccount(ctx context.Context, c *volumes.Client, account types.NamespacedName, ifMissing string) error {
	// RBAC answers for any name, so a misspelt account would seem only to lack permissions.
	switch _, err := c.Kube.CoreV1().ServiceAccounts(account.Namespace).Get(ctx, account.Name, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
		f.add(topicRBAC, account.String(), severityFailed, "there is no such service account; %s, which should be those of the driver's controller pods", ifMissing)
		return nil
	case err != nil:
		return fmt.Errorf("get the service account: %w", err)
	}

	required := preflight.Needs{LeaseNamespace: account.Namespace}.Permissions()
	missing, err := denied(ctx, c, account, required)
	if err != nil {
		return err
	}
	ofChart := slices.DeleteFunc(slices.Clone(missing), func(p preflight.Permission) bool { return !p.Ledger })
	ofDriver := slices.DeleteFunc(slices.Clone(missing), func(p preflight.Permission) bool { return p.Ledger })
	if len(ofChart) > 0 {
		f.add(topicRBAC, account.String(), severityFailed, "it may not %s; upgrade the chart, with the account in its value sidecars.serviceAccounts", preflight.Describe(ofChart))
	}
	if len(ofDriver) > 0 {
		f.add(topicRBAC, account.String(), severityFailed, "it may not %s; grant that in the driver's own role for csi-provisioner", preflight.Describe(ofDriver))
	}
	if len(missing) > 0 {
		return nil
	}
	f.add(topicRBAC, account.String(), severityOK, "it has the %d permissions that every sidecar needs", len(required))

	for _, feature := range []struct {
		when  string
		needs preflight.Needs
	}{
		{"if the driver reports topology", preflight.Needs{Topology: true}},
		{"if the driver attaches volumes", preflight.Needs{Attachments: true}},
		{"if the driver clones volumes", preflight.Needs{Clones: true}},
	} {
		extra := slices.DeleteFunc(feature.needs.Permissions(), func(p preflight.Permission) bool { return slices.Contains(required, p) })
		if missing, err = denied(ctx, c, account, extra); err != nil {
			return err
		}
		if len(missing) > 0 {
			f.add(topicRBAC, account.String(), severityWarning, "%s, the sidecar will not start until it may %s", feature.when, preflight.Describe(missing))
		}
	}
	return nil
}

func denied(ctx context.Context, c *volumes.Client, account types.NamespacedName, permissions []preflight.Permission) ([]preflight.Permission, error) {
	var missing []preflight.Permission
	for _, p := range permissions {
		review, err := c.Kube.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + account.Namespace + ":" + account.Name,
				Groups:             []string{"system:serviceaccounts", "system:serviceaccounts:" + account.Namespace, "system:authenticated"},
				ResourceAttributes: p.Attributes(),
			},
		}, metav1.CreateOptions{})
		if err != nil {
			return nil, fmt.Errorf("ask whether it may %s: %w", p, err)
		}
		if !review.Status.Allowed {
			missing = append(missing, p)
		}
	}
	return missing, nil
}
