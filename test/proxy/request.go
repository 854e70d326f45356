package proxy

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// Request is one request to the API server. What it points to is shared and must not be changed.
type Request struct {
	// Verb is get, list, watch, create, update, patch or delete.
	Verb string
	// Resource is as in a role, such as "persistentvolumes" or "volumeprovisioningintents/status".
	// It is empty for discovery.
	Resource string
	// Name is that of the object, also for a create.
	Namespace, Name string
	// Body is as sent. Object is the same decoded, for a create or an update of an intent or a built-in kind.
	Body   []byte
	Object client.Object
	Start  time.Time

	// The rest is set once the API server has answered a write.
	End time.Time
	// Status is the HTTP status, or 0 if the API server was out of reach.
	Status int
	// Result is the object as stored, if the answer has it.
	Result client.Object
}

// IsWrite reports whether the request asks for a change.
func (r Request) IsWrite() bool { return r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" }

// Applied reports whether the API server has accepted the write.
func (r Request) Applied() bool { return r.Status/100 == 2 }

// Requests matches those for a resource, with one of the verbs. With no verbs, it matches all writes.
func Requests(resource string, verbs ...string) func(Request) bool {
	return func(r Request) bool {
		return r.Resource == resource && (slices.Contains(verbs, r.Verb) || len(verbs) == 0 && r.IsWrite())
	}
}

func parse(in *http.Request, body []byte) Request {
	r := Request{Body: body, Start: time.Now()}
	var path []string
	switch parts := strings.Split(strings.Trim(in.URL.Path, "/"), "/"); {
	case parts[0] == "api" && len(parts) > 2:
		path = parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		path = parts[3:]
	}
	if len(path) > 2 && path[0] == "namespaces" {
		r.Namespace, path = path[1], path[2:]
	}
	if len(path) > 1 {
		r.Name = path[1]
		path = slices.Delete(path, 1, 2)
	}
	r.Resource = strings.Join(path, "/")

	switch {
	case in.Method == http.MethodPost:
		r.Verb = "create"
		if r.Object = decode(body); r.Object != nil && r.Name == "" {
			r.Name = r.Object.GetName()
		}
	case in.Method == http.MethodPut:
		r.Verb, r.Object = "update", decode(body)
	case in.Method != http.MethodGet:
		r.Verb = strings.ToLower(in.Method)
	case in.URL.Query().Get("watch") == "true":
		r.Verb = "watch"
	case r.Name == "" && r.Resource != "":
		r.Verb = "list"
	default:
		r.Verb = "get"
	}
	return r
}

var decoder = func() runtime.Decoder {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(ledgerv1.AddToScheme(scheme))
	return serializer.NewCodecFactory(scheme).UniversalDeserializer()
}()

// decode reads JSON or protobuf. It returns nil for a Status, and for kinds that it does not know.
func decode(data []byte) client.Object {
	decoded, _, _ := decoder.Decode(data, nil, nil)
	object, _ := decoded.(client.Object)
	return object
}
