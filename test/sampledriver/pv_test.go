package sampledriver

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"
	"k8s.io/client-go/rest"

	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

func TestDeleteReadsThePV(t *testing.T) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/v1/persistentvolumes/with-pv", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		must(io.WriteString(w, `{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadata"}`))
	})
	api := httptest.NewServer(routes)
	defer api.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	check(controlplane.WriteKubeconfig(kubeconfig, &rest.Config{Host: api.URL}))

	for mode, without := range map[backend.WithoutPV]codes.Code{FailsWithoutPV: codes.Internal, SkipsWithoutPV: codes.OK} {
		t.Run(string(mode), func(t *testing.T) {
			r := start(t, Config{Kubeconfig: kubeconfig, Backend: Backend{Modes: Modes{NameIsID: true, DeleteReadsPV: mode}}})
			r.remove(r.create(request("with-pv"), codes.OK), codes.OK)
			r.wantVolumes(0)
			r.remove(r.create(request("without-pv"), codes.OK), without)
			r.wantVolumes(1)
		})
	}
}
