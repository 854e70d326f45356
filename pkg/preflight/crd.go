// Package preflight finds, before any volume is touched, what would stop the
// sidecar from keeping its ledger: a missing or outdated CRD, or a missing right.
//
// Invariant: the checks store nothing, need no right of their own, and fail with
// one message that names the cause and the fix.
package preflight

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

const (
	crdName = v1alpha1.Plural + "." + v1alpha1.GroupName
	// publishTimeout covers the lag between a CRD being served and its schema being published.
	publishTimeout = 10 * time.Second
	// kinds is the number of our CRDs: the intent, the deletion and the pause.
	kinds = 3
)

var statedRevision = regexp.MustCompile(`Schema revision (\d+)\.`)

// CheckCRD fails if the ledger's CRDs are missing, or older than this release. It
// reads what the API server publishes to every client.
func CheckCRD(ctx context.Context, cfg *rest.Config) error {
	client, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return fmt.Errorf("preparing a client for %s: %w", cfg.Host, err)
	}
	get := func(ctx context.Context, prefix string) ([]byte, error) {
		return client.RESTClient().Get().AbsPath(prefix, "apis", v1alpha1.SchemeGroupVersion.String()).SetHeader("Accept", "application/json").DoRaw(ctx)
	}
	served, err := get(ctx, "/")
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cannot ask the API server at %s for the CRD %s; check --kubeconfig, --master and the network: %w", cfg.Host, crdName, err)
	}
	serves := func(resource string) bool { return bytes.Contains(served, []byte(`"`+resource+`"`)) }
	outdated := fmt.Errorf("the CRDs of %s are outdated; upgrade the volume-ledger Helm chart to the version of this program first (helm upgrade)", v1alpha1.GroupName)
	switch {
	case !serves(v1alpha1.Plural):
		return fmt.Errorf("the CRD %s (%s) is not installed; install the volume-ledger Helm chart, which includes it", crdName, v1alpha1.SchemeGroupVersion.Version)
	case !serves(v1alpha1.DeletionPlural) || !serves(v1alpha1.PausePlural):
		return outdated
	}

	var readErr error
	err = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, publishTimeout, true, func(context.Context) (bool, error) {
		var schemas []byte
		schemas, readErr = get(ctx, "/openapi/v3")
		return currentKinds(schemas) >= kinds, nil
	})
	switch {
	case readErr != nil:
		return fmt.Errorf("cannot read the schema of the CRD %s from /openapi/v3, which the role system:discovery lets every user read: %w", crdName, readErr)
	case err != nil:
		return outdated
	default:
		return nil
	}
}

// currentKinds counts the schemas that state this release's revision or a later one.
func currentKinds(schemas []byte) (count int) {
	for _, match := range statedRevision.FindAllSubmatch(schemas, -1) {
		if revision, _ := strconv.Atoi(string(match[1])); revision >= v1alpha1.SchemaRevision {
			count++
		}
	}
	return count
}
