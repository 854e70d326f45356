package sidecar

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	typedledger "github.com/volume-ledger/volume-ledger/pkg/client/clientset/versioned/typed/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/fair"
	"github.com/volume-ledger/volume-ledger/pkg/options"
	"github.com/volume-ledger/volume-ledger/pkg/paging"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/version"
)

// requestTimeout frees a worker from a request that hangs. The API server's own limit is a minute.
const requestTimeout = 70 * time.Second

// The loops have inFlight requests out at a time, not counting slow ones. The controller manager binds
// claims one by one, so a few keep ahead of it, and hundreds would only crowd it out of the API server.
const (
	inFlight    = 4
	slowRequest = 250 * time.Millisecond
)

// leaseBudget is ample for one renewal per retry period.
var leaseBudget = options.RateLimit{QPS: 20, Burst: 40}

// clients gives each kind of traffic a budget of its own, so that a burst of one
// cannot starve another, least of all the lease.
type clients struct {
	scheme *runtime.Scheme
	mapper meta.RESTMapper
	// unlimited is for watches, their first lists and start-up checks, which are few.
	unlimited *rest.Config
	startup   kubernetes.Interface

	core   client.Client
	ledger typedledger.LedgerV1alpha1Interface
	events typedcorev1.EventsGetter
	lease  kubernetes.Interface
}

func newClients(opts *options.Options) (*clients, error) {
	config, err := restConfig(opts)
	if err != nil {
		return nil, err
	}
	config.UserAgent, config.QPS = v1alpha1.FieldManager+"/"+version.String(), -1
	config.Wrap(clock.Follow)
	config.Wrap(paging.Bound)
	c := &clients{scheme: runtime.NewScheme(), unlimited: config}
	if err := errors.Join(clientgoscheme.AddToScheme(c.scheme), v1alpha1.AddToScheme(c.scheme), request.AddToScheme(c.scheme)); err != nil {
		return nil, err
	}

	bounded := rest.CopyConfig(config)
	bounded.Timeout = requestTimeout
	transport, err := rest.HTTPClientFor(bounded)
	if err != nil {
		return nil, fmt.Errorf("setting up the connection to the API server; check the kubeconfig's credentials: %w", err)
	}
	return c, c.connect(opts, transport)
}

func (c *clients) connect(opts *options.Options, transport *http.Client) error {
	limited := func(limit options.RateLimit) *rest.Config {
		config := rest.CopyConfig(c.unlimited)
		config.RateLimiter = fair.Limiter(flowcontrol.NewTokenBucketRateLimiter(limit.QPS, limit.Burst))
		return config
	}
	var err error
	if c.mapper, err = apiutil.NewDynamicRESTMapper(c.unlimited, transport); err != nil {
		return err
	}
	if c.startup, err = kubernetes.NewForConfigAndClient(c.unlimited, transport); err != nil {
		return err
	}
	if c.lease, err = kubernetes.NewForConfigAndClient(limited(leaseBudget), transport); err != nil {
		return err
	}
	if c.events, err = typedcorev1.NewForConfigAndClient(limited(opts.KubeAPI), transport); err != nil {
		return err
	}
	loops := *transport
	loops.Transport = fair.Transport(transport.Transport, inFlight, slowRequest)
	if c.ledger, err = typedledger.NewForConfigAndClient(limited(opts.IntentAPI), &loops); err != nil {
		return err
	}
	c.core, err = client.New(limited(opts.KubeAPI), client.Options{
		HTTPClient: &loops, Scheme: c.scheme, Mapper: c.mapper, FieldOwner: v1alpha1.FieldManager,
	})
	return err
}

func restConfig(opts *options.Options) (*rest.Config, error) {
	if opts.Kubeconfig == "" && opts.Master == "" {
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, fmt.Errorf("not in a pod with a service account; outside a cluster, set --kubeconfig: %w", err)
		}
		return config, nil
	}
	config, err := clientcmd.BuildConfigFromFlags(opts.Master, opts.Kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig; check --kubeconfig and KUBECONFIG: %w", err)
	}
	return config, nil
}
