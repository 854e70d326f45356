package preflight

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"
)

// noNamespace has no RoleBindings, so the rules that apply in it are the
// cluster-wide ones. A rules review must name a namespace, existing or not.
const noNamespace = "volume-ledger-no-such-namespace"

// CheckAccess fails with one message that lists every right that is needed and
// missing, and says where each is granted.
func CheckAccess(ctx context.Context, client kubernetes.Interface, needs Needs) error {
	missing, err := denied(ctx, client, unlisted(ctx, client, needs.Permissions()))
	if err != nil || len(missing) == 0 {
		return err
	}
	var ledger, driver []Permission
	for _, p := range missing {
		if p.Ledger {
			ledger = append(ledger, p)
		} else {
			driver = append(driver, p)
		}
	}
	var parts []string
	if len(ledger) > 0 {
		parts = append(parts, Describe(ledger)+" (add the account to the value sidecars.serviceAccounts of the volume-ledger Helm chart)")
	}
	if len(driver) > 0 {
		parts = append(parts, Describe(driver)+" (grant that in the driver's own role for csi-provisioner)")
	}
	return fmt.Errorf("%s lacks RBAC rights: it may not %s", whoami(ctx, client), strings.Join(parts, "; nor "))
}

// unlisted returns the permissions that a rules review does not show. That takes
// one request per namespace, where asking for each right would take seconds
// under the default rate limit.
func unlisted(ctx context.Context, client kubernetes.Interface, permissions []Permission) []Permission {
	rules := map[string][]rbacv1.PolicyRule{}
	var rest []Permission
	for _, p := range permissions {
		if _, asked := rules[p.Namespace]; !asked {
			rules[p.Namespace] = rulesIn(ctx, client, cmp.Or(p.Namespace, noNamespace))
		}
		rule := rbacv1.PolicyRule{Verbs: []string{p.Verb}, APIGroups: []string{p.Group}, Resources: []string{path.Join(p.Resource, p.Subresource)}}
		if p.Name != "" {
			rule.ResourceNames = []string{p.Name}
		}
		if covered, _ := rbacvalidation.Covers(rules[p.Namespace], []rbacv1.PolicyRule{rule}); !covered {
			rest = append(rest, p)
		}
	}
	return rest
}

// rulesIn may miss rules, because not every authorizer can list them.
func rulesIn(ctx context.Context, client kubernetes.Interface, namespace string) []rbacv1.PolicyRule {
	review, err := client.AuthorizationV1().SelfSubjectRulesReviews().Create(ctx, &authorizationv1.SelfSubjectRulesReview{
		Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil
	}
	var rules []rbacv1.PolicyRule
	for _, r := range review.Status.ResourceRules {
		rules = append(rules, rbacv1.PolicyRule{Verbs: r.Verbs, APIGroups: r.APIGroups, Resources: r.Resources, ResourceNames: r.ResourceNames})
	}
	return rules
}

// denied sends an access review for each permission. Unlike a rules review, that is authoritative.
func denied(ctx context.Context, client kubernetes.Interface, permissions []Permission) ([]Permission, error) {
	allowed := make([]bool, len(permissions))
	group, ctx := errgroup.WithContext(ctx)
	for i, p := range permissions {
		group.Go(func() error {
			review, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
				Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: p.Attributes()},
			}, metav1.CreateOptions{})
			if err != nil {
				return fmt.Errorf("asking the API server whether the sidecar may %s: %w", p, err)
			}
			allowed[i] = review.Status.Allowed
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var missing []Permission
	for i, p := range permissions {
		if !allowed[i] {
			missing = append(missing, p)
		}
	}
	return missing, nil
}

func whoami(ctx context.Context, client kubernetes.Interface) string {
	review, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "the sidecar's service account"
	}
	user := review.Status.UserInfo.Username
	if account, ok := strings.CutPrefix(user, "system:serviceaccount:"); ok {
		return "the service account " + strings.Replace(account, ":", "/", 1)
	}
	return "the user " + user
}
