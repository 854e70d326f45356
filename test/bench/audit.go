package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

// auditPolicy has the API server log the sidecar's requests for objects, failed ones too.
// Reviews are sent as writes, but store nothing.
var auditPolicy = fmt.Sprintf(`apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: None
  resources: [{group: authorization.k8s.io}, {group: authentication.k8s.io}, {group: coordination.k8s.io}]
- level: None
  nonResourceURLs: ["*"]
- level: Metadata
  users: ["system:serviceaccount:%s:%s"]
`, harness.SystemNamespace, harness.SidecarAccount)

// auditLog is the path of the API server's log of the sidecar's requests.
type auditLog string

func (b bench) startAuditedCluster() (*harness.Cluster, auditLog) {
	dir := b.scratch()
	policy, log := filepath.Join(dir, "policy.yaml"), filepath.Join(dir, "audit.log")
	b.must(os.WriteFile(policy, []byte(auditPolicy), 0o600))
	return b.startCluster(harness.Options{ControlPlane: controlplane.Options{Args: map[controlplane.Component][]string{
		controlplane.APIServer: {"--audit-policy-file=" + policy, "--audit-log-path=" + log},
	}}}), auditLog(log)
}

// request is a kind of request. Its verb is Kubernetes', or "page" for a further page of a list.
type request struct {
	verb, resource string
	selective      bool
	code           int32
}

func (q request) String() string {
	if q.selective {
		return fmt.Sprintf("%s %s by selector (%d)", q.verb, q.resource, q.code)
	}
	return fmt.Sprintf("%s %s (%d)", q.verb, q.resource, q.code)
}

// requestCounts has the number of requests of each kind.
type requestCounts map[request]int

// only returns the requests that have one of the verbs.
func (t requestCounts) only(verbs ...string) requestCounts {
	kept := maps.Clone(t)
	maps.DeleteFunc(kept, func(q request, _ int) bool { return !slices.Contains(verbs, q.verb) })
	return kept
}

func (t requestCounts) total() (sum float64) {
	for _, count := range t {
		sum += float64(count)
	}
	return sum
}

// recordRequests adds a row for the total and one for each kind of request, all divided by per.
func (r *run) recordRequests(figure string, counts requestCounts, per float64) {
	r.record(counts.total()/per, "%s", figure)
	for _, q := range slices.SortedFunc(maps.Keys(counts), func(a, b request) int { return cmp.Compare(a.String(), b.String()) }) {
		r.record(float64(counts[q])/per, "%s: %s", figure, q)
	}
}

// readRequests reads audit events. It leaves out a last one that is still being written.
func readRequests(log io.Reader) (requestCounts, error) {
	counts := requestCounts{}
	for decoder := json.NewDecoder(log); ; {
		var event struct {
			Stage, Verb, RequestURI string
			ObjectRef               struct{ Resource, Subresource string }
			ResponseStatus          metav1.Status
		}
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return counts, nil
		} else if err != nil {
			return nil, err
		}
		uri, err := url.Parse(event.RequestURI)
		if err != nil {
			return nil, err
		}
		query := uri.Query()
		switch {
		case event.Verb == "watch" && event.Stage != "ResponseStarted":
			continue // It was counted when it began.
		case query.Get("sendInitialEvents") == "true":
			event.Verb = "list" // A streamed one.
		case query.Get("continue") != "":
			event.Verb = "page"
		}
		counts[request{
			verb: event.Verb, resource: path.Join(event.ObjectRef.Resource, event.ObjectRef.Subresource),
			selective: query.Has("fieldSelector") || query.Has("labelSelector"), code: event.ResponseStatus.Code,
		}]++
	}
}

// requests counts those that the sidecar makes during work.
func (b bench) requests(log auditLog, work func()) requestCounts {
	file, err := os.Open(string(log))
	b.must(err)
	defer file.Close()
	_, err = file.Seek(0, io.SeekEnd)
	b.must(err)
	work()
	counts, err := readRequests(file)
	b.must(err)
	return counts
}
