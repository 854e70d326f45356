// Package capacity publishes the driver's free space as CSIStorageCapacity
// objects, so that the scheduler can avoid nodes that have no room.
//
// Invariant: each class and topology segment eventually has exactly one object,
// and only objects that have this sidecar's two labels are ever changed.
package capacity

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	storageinformers "k8s.io/client-go/informers/storage/v1"
	"k8s.io/client-go/kubernetes"
	storageclient "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
)

// The queues have csi-provisioner's names, which dashboards select by.
const (
	topologyQueue = "csitopology"
	capacityQueue = "csistoragecapacity"
)

// Config is what the controller needs.
type Config struct {
	Driver *driver.Client
	// Node is set in per-node mode only.
	Node string
	// REST is copied, and given the rate limit of QPS and Burst.
	REST  *rest.Config
	QPS   float32
	Burst int

	Workers             int
	PollInterval        time.Duration
	ForImmediateBinding bool

	// Namespace is that of the objects and of the sidecar's pod.
	Namespace, PodName string
	// OwnerRefLevel is how many steps above the pod the objects' owner is, or -1 for no owner.
	OwnerRefLevel int
}

// Controller keeps the CSIStorageCapacity objects of one sidecar.
type Controller struct {
	config   Config
	cached   client.Reader
	api      storageclient.CSIStorageCapacityInterface
	informer cache.SharedIndexInformer
	labels   labels.Set
	// owner is nil if the objects are to have none.
	owner *metav1.OwnerReference
	queue workqueue.TypedRateLimitingInterface[target]
	table table
}

// Setup looks up the objects' owner, and adds the controller to the manager.
func Setup(ctx context.Context, mgr manager.Manager, config Config) (*Controller, error) {
	c := &Controller{config: config, cached: mgr.GetCache(), labels: objectLabels(config.Driver.Info().Name, config.Node)}
	selector, err := labels.ValidatedSelectorFromSet(c.labels)
	if err != nil {
		return nil, fmt.Errorf("--enable-capacity needs driver and node names that can be label values: %w", err)
	}
	if c.owner, err = findOwner(ctx, mgr.GetAPIReader(), config); err != nil {
		return nil, fmt.Errorf("finding the owner of CSIStorageCapacity objects: %w; check POD_NAME, NAMESPACE, --capacity-ownerref-level and the right to get each object on the way", err)
	}

	limited := rest.CopyConfig(config.REST)
	limited.QPS, limited.Burst, limited.RateLimiter = config.QPS, config.Burst, nil
	clientset, err := kubernetes.NewForConfig(limited)
	if err != nil {
		return nil, fmt.Errorf("preparing the client for CSIStorageCapacity objects: %w", err)
	}
	c.api = clientset.StorageV1().CSIStorageCapacities(config.Namespace)
	c.informer = storageinformers.NewFilteredCSIStorageCapacityInformer(clientset, config.Namespace, 0,
		cache.Indexers{targetIndex: indexByTarget},
		func(list *metav1.ListOptions) { list.LabelSelector = selector.String() })

	if err := c.addPublisher(mgr); err != nil {
		return nil, fmt.Errorf("setting up the capacity loop: %w", err)
	}
	if err := c.addPlanner(mgr); err != nil {
		return nil, fmt.Errorf("setting up the topology loop: %w", err)
	}
	for _, gauge := range c.gauges() {
		if err := metrics.Registry.Register(gauge); err != nil {
			return nil, fmt.Errorf("registering the capacity metrics: %w", err)
		}
	}
	return c, nil
}

// VolumeChanged asks for fresh figures after a call that may have used or freed space.
// That covers every class in the volume's segments or, if those are unknown, its class
// in every segment. It does not block, and does nothing on a nil Controller.
func (c *Controller) VolumeChanged(class string, topology []v1alpha1.Segment) {
	if c != nil {
		c.enqueue(c.table.expire(func(g goal) bool { return g.affectedBy(class, topology) }))
	}
}

func (c *Controller) enqueue(targets []target) {
	for _, t := range targets {
		c.queue.Add(t)
	}
}

func (c *Controller) addPublisher(mgr manager.Manager) error {
	c.queue = workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[target](time.Second, 5*time.Minute),
		workqueue.TypedRateLimitingQueueConfig[target]{Name: capacityQueue})
	_, err := controller.NewTyped(capacityQueue, mgr, controller.TypedOptions[target]{
		Reconciler:              reconcile.TypedFunc[target](c.publish),
		MaxConcurrentReconciles: c.config.Workers,
		NewQueue: func(string, workqueue.TypedRateLimiter[target]) workqueue.TypedRateLimitingInterface[target] {
			return c.queue
		},
	})
	if err != nil {
		return err
	}
	_, err = c.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    c.objectChanged,
		UpdateFunc: func(_, object any) { c.objectChanged(object) },
		DeleteFunc: c.objectChanged,
	})
	if err != nil {
		return err
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		var informing wait.Group
		defer informing.Wait()
		informing.StartWithContext(ctx, c.informer.RunWithContext)
		wait.UntilWithContext(ctx, func(context.Context) {
			c.enqueue(c.table.expire(func(goal) bool { return true }))
		}, c.config.PollInterval)
		return nil
	}))
}

func (c *Controller) objectChanged(object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	if capacity, ok := object.(*storagev1.CSIStorageCapacity); ok {
		c.queue.Add(targetOf(capacity))
	}
}

// addPlanner maps every event to one key, so that a burst of new nodes causes few plans.
func (c *Controller) addPlanner(mgr manager.Manager) error {
	replan := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{}}
	})
	// Objects left by an earlier run must go even if there is no class to cause an event.
	once := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		queue.Add(reconcile.Request{})
		return nil
	})
	planner := builder.ControllerManagedBy(mgr).Named(topologyQueue).WatchesRawSource(once).Watches(&storagev1.StorageClass{}, replan)
	if c.config.Node == "" {
		planner = planner.Watches(&storagev1.CSINode{}, replan).
			Watches(&corev1.Node{}, replan, builder.WithPredicates(predicate.LabelChangedPredicate{}))
	}
	return planner.Complete(reconcile.Func(c.plan))
}
