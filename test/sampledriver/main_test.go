package sampledriver

import (
	"context"
	"log"
	"os"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "sample-driver")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if binary, err = Build(context.Background(), dir); err != nil {
		log.Panic(err)
	}
	m.Run()
}

var everything = Capabilities{
	Topology: true, Clone: true, Snapshots: true, Publish: true,
	Modify: true, List: true, Capacity: true, SingleNodeMultiWriter: true,
}

// fixture is a driver and a connection to it.
type fixture struct {
	*Driver
	t   testing.TB
	ctx context.Context
	csi csi.ControllerClient
}

func start(t testing.TB, config Config) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	r := &fixture{Driver: must(Start(ctx, Options{Binary: binary, Config: config})), t: t, ctx: ctx}
	t.Cleanup(func() { check(r.Close()) })
	r.connect()
	return r
}

func (r *fixture) connect() *grpc.ClientConn {
	conn := must(grpc.NewClient("unix://"+r.Socket(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	r.t.Cleanup(func() { conn.Close() })
	r.csi = csi.NewControllerClient(conn)
	return conn
}

func request(name string) *csi.CreateVolumeRequest {
	return &csi.CreateVolumeRequest{
		Name:          name,
		CapacityRange: &csi.CapacityRange{RequiredBytes: 1 << 30},
		VolumeCapabilities: []*csi.VolumeCapability{{
			AccessType: &csi.VolumeCapability_Mount{Mount: &csi.VolumeCapability_MountVolume{}},
			AccessMode: &csi.VolumeCapability_AccessMode{Mode: csi.VolumeCapability_AccessMode_SINGLE_NODE_WRITER},
		}},
	}
}

func cloneRequest(name, sourceID string) *csi.CreateVolumeRequest {
	r := request(name)
	r.VolumeContentSource = &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Volume{
		Volume: &csi.VolumeContentSource_VolumeSource{VolumeId: sourceID},
	}}
	return r
}

func (r *fixture) create(request *csi.CreateVolumeRequest, want codes.Code) string {
	r.t.Helper()
	response, err := r.csi.CreateVolume(r.ctx, request)
	if status.Code(err) != want {
		r.t.Fatalf("create %s: got %v, want %v", request.GetName(), err, want)
	}
	return response.GetVolume().GetVolumeId()
}

func (r *fixture) remove(id string, want codes.Code) {
	r.t.Helper()
	if _, err := r.csi.DeleteVolume(r.ctx, &csi.DeleteVolumeRequest{VolumeId: id}); status.Code(err) != want {
		r.t.Fatalf("delete: got %v, want %v", err, want)
	}
}

// createInBackground returns a function that hangs up, and waits for the caller's end.
func (r *fixture) createInBackground(name string) (hangUp func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	client, done := r.csi, make(chan struct{})
	go func() {
		defer close(done)
		_, _ = client.CreateVolume(ctx, request(name))
	}()
	r.t.Cleanup(cancel)
	return func() { cancel(); <-done }
}

// firstCreate waits until the first CreateVolume is as wanted.
func (r *fixture) firstCreate(wanted func(Call) bool) Call {
	r.t.Helper()
	for r.ctx.Err() == nil {
		if calls := must(r.Calls(CreateVolume, "")); len(calls) > 0 && wanted(calls[0]) {
			return calls[0]
		}
		time.Sleep(time.Millisecond)
	}
	r.t.Fatal("the call did not get there")
	return Call{}
}

func (r *fixture) wantVolumes(want int) {
	r.t.Helper()
	volumes, folders := must(r.Volumes()), must(os.ReadDir(r.VolumesDir()))
	if len(volumes) != want || len(folders) != want {
		r.t.Fatalf("%d volumes in %d folders, want %d", len(volumes), len(folders), want)
	}
}

func (r *fixture) wantData(id, want string) {
	r.t.Helper()
	if got := string(must(r.ReadData(id))); got != want {
		r.t.Fatalf("volume has %q, want %q", got, want)
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
