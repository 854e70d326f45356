// Package preflight finds, before any volume is touched, what would stop the
// sidecar from keeping its ledger: a missing or outdated CRD, or a missing right.
//
// Invariant: the checks store nothing, need no right of their own, and fail with
// one message that names the cause and the mend.
package preflight

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

const (
	crdName = v1alpha1.Plural + "." + v1alpha1.GroupName
	// publishTimeout covers the lag between a CRD being served and its schema being published.
	publishTimeout = 30 * time.Second
	maxFlawsShown  = 8
)

// CheckCRD fails if the intents' CRD is missing, or would drop or reject
// something that this release writes. It reads the schema that the API server
// publishes to every client.
func CheckCRD(ctx context.Context, cfg *rest.Config) error {
	client, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return fmt.Errorf("preparing a client for %s: %w", cfg.Host, err)
	}
	path := "/apis/" + v1alpha1.SchemeGroupVersion.String()

	var served metav1.APIResourceList
	if err := getJSON(ctx, client.RESTClient(), path, &served); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cannot ask the API server at %s for the CRD %s; check --kubeconfig, --master and the network: %w", cfg.Host, crdName, err)
	}
	serves := func(resource string) bool {
		return slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource })
	}
	if !serves(v1alpha1.Plural) {
		return fmt.Errorf("the CRD %s (%s) is not installed; install the volume-ledger Helm chart, which carries it", crdName, v1alpha1.SchemeGroupVersion.Version)
	}

	schema, err := publishedSchema(ctx, client.RESTClient(), "/openapi/v3"+path)
	if err != nil {
		return fmt.Errorf("cannot read the schema of the CRD %s from /openapi/v3, which the role system:discovery opens to all: %w", crdName, err)
	}
	flaws := schemaFlaws(schema)
	if !serves(v1alpha1.Plural + "/status") {
		flaws = slices.Insert(flaws, 0, "has no status subresource")
	}
	if len(flaws) == 0 {
		return nil
	}
	if extra := len(flaws) - maxFlawsShown; extra > 0 {
		flaws = append(flaws[:maxFlawsShown], fmt.Sprintf("has %d more such flaws", extra))
	}
	return fmt.Errorf("the CRD %s is outdated or from another release: it %s; upgrade the volume-ledger Helm chart to the version of this sidecar", crdName, strings.Join(flaws, ", "))
}

type openAPIDocument struct {
	Components struct {
		Schemas map[string]json.RawMessage `json:"schemas"`
	} `json:"components"`
}

func publishedSchema(ctx context.Context, client rest.Interface, path string) (definition, error) {
	var found definition
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, publishTimeout, true, func(ctx context.Context) (bool, error) {
		var document openAPIDocument
		if err := getJSON(ctx, client, path, &document); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsServiceUnavailable(err) {
			return false, err
		}
		for name, raw := range document.Components.Schemas {
			if strings.HasSuffix(name, "."+v1alpha1.SchemeGroupVersion.Version+"."+v1alpha1.Kind) {
				return true, json.Unmarshal(raw, &found)
			}
		}
		return false, nil
	})
	return found, err
}

func getJSON[T metav1.APIResourceList | openAPIDocument](ctx context.Context, client rest.Interface, path string, into *T) error {
	body, err := client.Get().AbsPath(path).SetHeader("Accept", "application/json").Do(ctx).Raw()
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}
