package driver_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
)

// plugin is a driver whose CreateVolume is given by the test.
type plugin struct {
	csi.UnimplementedIdentityServer
	csi.UnimplementedControllerServer
	name   string
	create func(*csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error)
	listed *csi.ListVolumesResponse
}

func (plugin) Probe(context.Context, *csi.ProbeRequest) (*csi.ProbeResponse, error) {
	return &csi.ProbeResponse{}, nil
}

func (p plugin) GetPluginInfo(context.Context, *csi.GetPluginInfoRequest) (*csi.GetPluginInfoResponse, error) {
	return &csi.GetPluginInfoResponse{Name: p.name}, nil
}

func (plugin) GetPluginCapabilities(context.Context, *csi.GetPluginCapabilitiesRequest) (*csi.GetPluginCapabilitiesResponse, error) {
	service := &csi.PluginCapability_Service{Type: csi.PluginCapability_Service_CONTROLLER_SERVICE}
	return &csi.GetPluginCapabilitiesResponse{Capabilities: []*csi.PluginCapability{{Type: &csi.PluginCapability_Service_{Service: service}}, {}}}, nil
}

func (plugin) ControllerGetCapabilities(context.Context, *csi.ControllerGetCapabilitiesRequest) (*csi.ControllerGetCapabilitiesResponse, error) {
	rpc := &csi.ControllerServiceCapability_RPC{Type: csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME}
	return &csi.ControllerGetCapabilitiesResponse{Capabilities: []*csi.ControllerServiceCapability{{Type: &csi.ControllerServiceCapability_Rpc{Rpc: rpc}}}}, nil
}

func (p plugin) CreateVolume(_ context.Context, req *csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
	return p.create(req)
}

func (p plugin) ListVolumes(context.Context, *csi.ListVolumesRequest) (*csi.ListVolumesResponse, error) {
	return p.listed, nil
}

func connect(t *testing.T, p plugin) *driver.Client {
	t.Helper()
	if p.name == "" {
		p.name = "unit.example.com"
	}
	dir, err := os.MkdirTemp("", "csi") // A test's own folder is too long for a socket.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "csi.sock")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	csi.RegisterIdentityServer(server, p)
	csi.RegisterControllerServer(server, p)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	client, err := driver.Connect(t.Context(), driver.Config{Socket: socket, Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestErrorsAreBoundedAndContainNoSecret(t *testing.T) {
	const secret = "hunter\"2\n"
	client := connect(t, plugin{create: func(req *csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
		s := req.GetSecrets()["key"]
		return nil, status.Error(codes.Internal, fmt.Sprintf("raw %s quoted %q encoded %s %s", s, s, base64.StdEncoding.EncodeToString([]byte(s)), strings.Repeat("x", 4000)))
	}})
	_, err := client.CreateVolume(t.Context(), driver.Target{Name: "a"}, &csi.CreateVolumeRequest{Secrets: map[string]string{"key": secret, "empty": ""}})
	if got := err.Error(); !strings.Contains(got, `raw *** quoted "***" encoded *** xxx`) || len(got) > 1024 || status.Code(err) != codes.Internal {
		t.Errorf("the error is %q", got)
	}
}

func TestRepliesThatHideAVolumeAreFailures(t *testing.T) {
	for name, p := range map[string]plugin{
		"no volume": {create: func(*csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
			return &csi.CreateVolumeResponse{}, nil
		}},
		"too large": {create: func(*csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
			return nil, status.Error(codes.ResourceExhausted, "grpc: trying to send message larger than max (9 vs. 8)")
		}},
	} {
		if _, err := connect(t, p).CreateVolume(t.Context(), driver.Target{Name: "a"}, &csi.CreateVolumeRequest{}); status.Code(err) != codes.Internal {
			t.Errorf("%s: got %v, want Internal, after which a volume may exist", name, err)
		}
	}
}

func TestOneCallAtATimeForAName(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	client := connect(t, plugin{create: func(*csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
		close(arrived)
		<-release
		return &csi.CreateVolumeResponse{Volume: &csi.Volume{VolumeId: "v"}}, nil
	}})
	first := make(chan error)
	go func() {
		_, err := client.CreateVolume(t.Context(), driver.Target{Name: "a"}, &csi.CreateVolumeRequest{})
		first <- err
	}()
	<-arrived

	if err := client.DeleteVolume(t.Context(), driver.Target{Name: "a"}, "v", nil); !errors.Is(err, driver.ErrNotSent) {
		t.Errorf("a second call for the name: %v, want it not sent", err)
	}
	if err := client.DeleteVolume(t.Context(), driver.Target{Name: "b"}, "v", nil); status.Code(err) != codes.Unimplemented {
		t.Errorf("a call for another name: %v, want it to reach the driver", err)
	}
	close(release)
	if err := <-first; err != nil || client.Busy("a") {
		t.Errorf("after the first call: error %v, busy %t", err, client.Busy("a"))
	}
}

func TestGuardStopsCallsThatChangeVolumes(t *testing.T) {
	client := connect(t, plugin{create: func(*csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
		return nil, errors.New("the call was sent")
	}})
	client.Guard(func() error { return errors.New("the lease has expired") })

	_, createErr := client.CreateVolume(t.Context(), driver.Target{Name: "a"}, &csi.CreateVolumeRequest{})
	deleteErr := client.DeleteVolume(t.Context(), driver.Target{Name: "a"}, "v", nil)
	for _, err := range []error{createErr, deleteErr} {
		if !errors.Is(err, driver.ErrNotSent) {
			t.Errorf("got %v, want a call that was not sent", err)
		}
	}
}

func TestListVolumesLeavesOutEmptyEntriesAndSegments(t *testing.T) {
	zone, attributes := map[string]string{"zone": "a"}, map[string]string{"pool": "p"}
	client := connect(t, plugin{listed: &csi.ListVolumesResponse{NextToken: "next", Entries: []*csi.ListVolumesResponse_Entry{
		{},
		{Volume: &csi.Volume{CapacityBytes: 1}},
		{Volume: &csi.Volume{
			VolumeId: "v", CapacityBytes: 2, VolumeContext: attributes,
			AccessibleTopology: []*csi.Topology{{}, {Segments: zone}}, ContentSource: &csi.VolumeContentSource{},
		}},
	}}})
	got, token, err := client.ListVolumes(t.Context(), 0, "")
	want := []driver.Volume{{Handle: "v", CapacityBytes: 2, Context: attributes, Topology: []v1alpha1.Segment{zone}, HasContentSource: true}}
	if diff := cmp.Diff(want, got); err != nil || token != "next" || diff != "" {
		t.Errorf("got the token %q and the error %v, with (-want +got):\n%s", token, err, diff)
	}
}

func TestOnlyADriverWithAnInTreePluginHasTheMigratedLabel(t *testing.T) {
	for name, migrated := range map[string]string{"unit.example.com": "", "ebs.csi.aws.com": `,migrated="true"`} {
		client := connect(t, plugin{name: name})
		if err := client.DeleteVolume(t.Context(), driver.Target{Name: "a", Migrated: true}, "v", nil); status.Code(err) != codes.Unimplemented {
			t.Fatal(err)
		}
		registry, page := prometheus.NewRegistry(), httptest.NewRecorder()
		registry.MustRegister(client.Collector())
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
		want := fmt.Sprintf(`csi_sidecar_operations_seconds_count{driver_name=%q,grpc_status_code="Unimplemented",method_name="/csi.v1.Controller/DeleteVolume"%s} 1`, name, migrated)
		if !strings.Contains(page.Body.String(), want) {
			t.Errorf("the metrics lack %s:\n%s", want, page.Body)
		}
	}
}
