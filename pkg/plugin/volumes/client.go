package volumes

import (
	"context"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	ledgerclient "github.com/volume-ledger/volume-ledger/pkg/client/clientset/versioned/typed/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/paging"
	"github.com/volume-ledger/volume-ledger/pkg/text"
)

// At client-go's default of 5 requests a second, a command on 300 orphans would take a minute.
const (
	clientQPS   = 100
	clientBurst = 300
)

// Client is the API server, reached with the operator's credentials.
type Client struct {
	Config    *rest.Config
	Kube      kubernetes.Interface
	Intents   ledgerclient.VolumeProvisioningIntentInterface
	Deletions ledgerclient.VolumeDeletionInterface
	Pauses    ledgerclient.DeletionPauseInterface
	// User is recorded on orders and pauses. It may be empty.
	User string
	// Namespace is that of pvc/NAME and --claim.
	Namespace string
}

// NewClient returns a client for config, which it adjusts.
func NewClient(config *rest.Config, namespace string) (*Client, error) {
	config.QPS, config.Burst = clientQPS, clientBurst
	config.Wrap(paging.Bound)
	ledger, err := ledgerclient.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("make a client: %w", err)
	}
	builtIn := rest.CopyConfig(config)
	builtIn.ContentType = runtime.ContentTypeProtobuf
	kube, err := kubernetes.NewForConfig(builtIn)
	if err != nil {
		return nil, fmt.Errorf("make a client: %w", err)
	}
	return &Client{
		Config: config, Kube: kube, Namespace: namespace,
		Intents: ledger.VolumeProvisioningIntents(), Deletions: ledger.VolumeDeletions(), Pauses: ledger.DeletionPauses(),
	}, nil
}

// Identify sets User. An order is valid without a name, so a failure is ignored.
func (c *Client) Identify(ctx context.Context) {
	review, err := c.Kube.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err == nil {
		c.User = text.Line(review.Status.UserInfo.Username, validation.DNS1123SubdomainMaxLength)
	}
}

// ListClasses lists all StorageClasses.
func (c *Client) ListClasses(ctx context.Context) ([]*storagev1.StorageClass, error) {
	return ListAll[*storagev1.StorageClass](ctx, "StorageClasses", c.Kube.StorageV1().StorageClasses().List)
}

type apiObject interface {
	metav1.Object
	runtime.Object
}

// ListAll lists all objects of one kind, a page at a time. The noun in what is for errors.
func ListAll[Item apiObject, List runtime.Object](ctx context.Context, what string, list func(context.Context, metav1.ListOptions) (List, error)) ([]Item, error) {
	return ListAs(ctx, what, list, func(item Item) Item {
		item.SetManagedFields(nil)
		return item
	})
}

// ListAs is ListAll that passes each object through keep, so that only one page of whole objects is in memory.
func ListAs[Item apiObject, List runtime.Object, Kept any](ctx context.Context, what string, list func(context.Context, metav1.ListOptions) (List, error), keep func(Item) Kept) ([]Kept, error) {
	var items []Kept
	if err := ListEach(ctx, what, list, func(item Item) { items = append(items, keep(item)) }); err != nil {
		return nil, err
	}
	return items, nil
}

// ListEach calls visit for each object of one kind, and keeps none of them.
func ListEach[Item apiObject, List runtime.Object](ctx context.Context, what string, list func(context.Context, metav1.ListOptions) (List, error), visit func(Item)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	pages.PageBufferSize = 0
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		visit(item.(Item))
		return nil
	})
	if err != nil {
		return fmt.Errorf("list %s: %w", what, err)
	}
	return nil
}
