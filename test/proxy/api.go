package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

// API is a loopback proxy for a test's API server. It has no credentials of its own: the sender's pass through.
type API struct {
	interceptor[Request]
	// Kubeconfig is the path of the given credentials, pointed at the proxy.
	Kubeconfig string

	host      string
	transport http.RoundTripper
	lags      lags
}

// StartAPI starts a proxy for the server in a kubeconfig, such as Cluster.SidecarKubeconfig. It ends with t.
func StartAPI(t harness.T, kubeconfig string) *API {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	harness.Must(t, err)
	anonymous := rest.AnonymousClientConfig(config)
	anonymous.DisableCompression = true
	transport, err := rest.TransportFor(anonymous)
	harness.Must(t, err)
	p := &API{interceptor: interceptor[Request]{t: t}, Kubeconfig: filepath.Join(tempDir(t), "kubeconfig"), host: config.Host, transport: transport}

	// A client sends its token over TLS only.
	server := httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(func() { _ = server.Config.Close() })

	config.Host = server.URL
	config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	harness.Must(t, controlplane.WriteKubeconfig(p.Kubeconfig, config))
	return p
}

// tempDir makes a folder whose path is short enough for a socket.
func tempDir(t harness.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "proxy-")
	harness.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Writes are those that were passed on, accepted or not, in the order of their answers.
func (p *API) Writes() []Request { return p.recorded() }

// Answer gives what matches an HTTP status such as 409, 429 or 500, and does not pass it on.
// A 409 reads as a conflict, whatever the verb.
func (p *API) Answer(status int, match func(Request) bool) *Rule {
	return p.when(Before, match, func(_ context.Context, _ *Rule, r Request) error {
		return apierrors.NewGenericServerResponse(status, "", schema.GroupResource{Resource: r.Resource}, r.Name, "the proxy says so", 0, false)
	})
}

func (p *API) serve(w http.ResponseWriter, in *http.Request) {
	body, err := io.ReadAll(in.Body)
	if err != nil {
		refuse(w, ErrDrop)
		return
	}
	request := parse(in, body)
	if err := p.pass(in.Context(), Before, request); err != nil {
		refuse(w, err)
		return
	}
	if request.Verb == "watch" {
		p.watch(w, in, request)
		return
	}

	var answer answer
	if request.IsWrite() {
		p.forward(func() Request {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(in.Context()), harness.Timeout)
			defer cancel()
			answer, err = p.exchange(ctx, in, body)
			request.End, request.Status, request.Result = time.Now(), answer.status, decode(answer.body)
			return request
		})
	} else {
		answer, err = p.exchange(in.Context(), in, body)
	}
	if err == nil {
		err = p.pass(in.Context(), After, request)
	}
	if err != nil {
		refuse(w, err)
		return
	}
	maps.Copy(w.Header(), answer.header)
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body)
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

func (p *API) exchange(ctx context.Context, in *http.Request, body []byte) (answer, error) {
	response, err := p.send(ctx, in, body)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, body}, err
}

func (p *API) send(ctx context.Context, in *http.Request, body []byte) (*http.Response, error) {
	out, err := http.NewRequestWithContext(ctx, in.Method, p.host+in.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	out.Header = in.Header.Clone()
	out.Header.Del("Accept-Encoding")
	return p.transport.RoundTrip(out)
}

// refuse answers with an API status error. For any other error it breaks the stream.
func refuse(w http.ResponseWriter, err error) {
	var known apierrors.APIStatus
	if !errors.As(err, &known) {
		panic(http.ErrAbortHandler)
	}
	status := known.Status()
	status.Kind, status.APIVersion = "Status", "v1"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
}
