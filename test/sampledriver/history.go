package sampledriver

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/server"
)

// ErrNoVolume is the result of naming a volume that the backend does not hold.
var ErrNoVolume = errors.New("the backend has no such volume")

// Moment is a point in the history. Seq orders all moments of one driver,
// across its restarts.
type Moment struct {
	Seq  uint64
	Time time.Time
}

// Call is one CSI call. Its messages are shared and must not be changed.
type Call struct {
	// Method is such as "CreateVolume".
	Method string
	// Name is the name in the request, or that of the existing volume whose ID is in it.
	Name string
	// Connection is the same for calls over one connection, and only for those.
	Connection uint64
	// Deadline is the caller's, if it set one.
	Deadline time.Time
	// Request is whole, secrets included, such as a *csi.CreateVolumeRequest.
	Request proto.Message

	// Effect is zero unless the call changed the backend. End is zero while the
	// call runs, and for ever if the driver was killed meanwhile.
	Start, Effect, End Moment

	// Code is Unavailable until the call ends: what its caller sees if it never does.
	Code    codes.Code
	Message string
	// Response is nil unless Code is OK.
	Response proto.Message
	// CallerGone says that the caller had died or given up before the end.
	CallerGone bool

	Created, Destroyed []Volume
	// Wiped lists the IDs of volumes that remain, but lost their data to this call.
	Wiped []string
}

// Ended reports whether the driver has answered the call.
func (c Call) Ended() bool { return c.End.Seq != 0 }

// History returns every call since the driver's folder was new, in order of arrival.
func (d *Driver) History() ([]Call, error) {
	var calls []Call
	err := d.observe(func(r *replica) { calls = slices.Clone(r.calls) })
	return calls, err
}

// Calls returns the history of one method, and of one volume name unless that is empty.
func (d *Driver) Calls(method, name string) ([]Call, error) {
	var calls []Call
	err := d.observe(func(r *replica) {
		for _, c := range r.calls {
			if c.Method == method && (name == "" || c.Name == name) {
				calls = append(calls, c)
			}
		}
	})
	return calls, err
}

// Volumes returns the backend's volumes, oldest first, each with the full path of its folder.
func (d *Driver) Volumes() ([]Volume, error) {
	var volumes []Volume
	err := d.observe(func(r *replica) { volumes = r.backend.Volumes() })
	for i, v := range volumes {
		volumes[i] = d.located(v)
	}
	return volumes, err
}

// Volume returns one volume, or ErrNoVolume.
func (d *Driver) Volume(id string) (Volume, error) {
	var (
		v     Volume
		found bool
	)
	if err := d.observe(func(r *replica) { v, found = r.backend.Volume(id) }); err != nil {
		return Volume{}, err
	}
	if !found {
		return Volume{}, fmt.Errorf("%w: %q", ErrNoVolume, id)
	}
	return d.located(v), nil
}

// Snapshots returns the backend's snapshots, oldest first.
func (d *Driver) Snapshots() ([]Snapshot, error) {
	var snapshots []Snapshot
	err := d.observe(func(r *replica) { snapshots = r.backend.Snapshots() })
	return snapshots, err
}

func (d *Driver) located(v Volume) Volume {
	v.Folder = filepath.Join(d.VolumesDir(), v.Folder)
	return v
}

// replica follows the driver's journal, reading each record once.
type replica struct {
	mu      sync.Mutex
	offset  int64
	backend *backend.Backend
	calls   []Call
	// responses has the type of the response for each call that has not ended.
	responses map[uint64]protoreflect.MessageDescriptor
}

func newReplica() *replica {
	return &replica{backend: backend.New(backend.Config{}), responses: map[uint64]protoreflect.MessageDescriptor{}}
}

func (d *Driver) observe(look func(*replica)) (err error) {
	r := d.replica
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.offset, err = server.ReadJournal(d.dir, r.offset, d.follow); err == nil {
		look(r)
	}
	return err
}

func (d *Driver) follow(record server.Record) (err error) {
	r, now := d.replica, Moment{record.Seq, record.Time}
	if record.Start != nil {
		return r.start(record.Start, now)
	}
	for _, change := range record.Changes {
		r.backend.Apply(change)
	}
	i, found := slices.BinarySearchFunc(r.calls, record.Call, func(c Call, seq uint64) int { return cmp.Compare(c.Start.Seq, seq) })
	if !found {
		return nil // The change came over the control socket.
	}
	c := &r.calls[i]
	for _, change := range record.Changes {
		c.Effect = now
		switch change.Kind {
		case backend.VolumeCreated:
			c.Created = append(c.Created, d.located(*change.Volume))
		case backend.VolumeDestroyed:
			c.Destroyed = append(c.Destroyed, d.located(*change.Volume))
			c.Wiped = append(c.Wiped, change.Wiped...)
		default:
		}
	}
	if end := record.End; end != nil {
		c.End, c.Code, c.Message, c.CallerGone = now, end.Code, end.Message, end.CallerGone
		if end.Code == codes.OK {
			c.Response, err = decode(r.responses[record.Call], end.Response)
		}
		delete(r.responses, record.Call)
	}
	return err
}

func (r *replica) start(start *server.CallStart, now Moment) error {
	name := strings.ReplaceAll(strings.TrimPrefix(start.FullMethod, "/"), "/", ".")
	descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	if err != nil {
		return err
	}
	method := descriptor.(protoreflect.MethodDescriptor)
	request, err := decode(method.Input(), start.Request)
	if err != nil {
		return err
	}
	r.responses[now.Seq] = method.Output()
	r.calls = append(r.calls, Call{
		Method: path.Base(start.FullMethod), Name: start.Name, Connection: start.Connection,
		Deadline: start.Deadline, Request: request, Start: now, Code: codes.Unavailable,
	})
	return nil
}

func decode(descriptor protoreflect.MessageDescriptor, data []byte) (proto.Message, error) {
	kind, err := protoregistry.GlobalTypes.FindMessageByName(descriptor.FullName())
	if err != nil {
		return nil, err
	}
	message := kind.New().Interface()
	return message, proto.Unmarshal(data, message)
}
