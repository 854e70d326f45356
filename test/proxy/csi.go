package proxy

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

// Call is one CSI call. Its messages are shared and must not be changed.
type Call struct {
	// Method is such as "CreateVolume".
	Method  string
	Request proto.Message
	Start   time.Time

	// The rest is set once the driver has answered. Response is nil unless Code is OK.
	End      time.Time
	Code     codes.Code
	Response proto.Message
}

// Volume is the name in a CreateVolume, or the ID in a DeleteVolume.
func (c Call) Volume() string {
	switch request := c.Request.(type) {
	case *csi.CreateVolumeRequest:
		return request.GetName()
	case *csi.DeleteVolumeRequest:
		return request.GetVolumeId()
	default:
		return ""
	}
}

// Calls matches those of a method.
func Calls(method string) func(Call) bool {
	return func(c Call) bool { return c.Method == method }
}

// CSI is a proxy for a driver's socket. Each connection to it has one of its own to the driver, whose
// history so still tells processes apart. While the driver is down, calls are answered Unavailable.
type CSI struct {
	interceptor[Call]
	// Socket is the path to give a sidecar.
	Socket string
}

// StartCSI starts a proxy for the driver at a socket's path. It ends with t.
func StartCSI(t harness.T, driverSocket string) *CSI {
	t.Helper()
	p := &CSI{interceptor: interceptor[Call]{t: t}, Socket: filepath.Join(tempDir(t), "csi.sock")}
	listener, err := net.Listen("unix", p.Socket)
	harness.Must(t, err)
	server := grpc.NewServer(grpc.UnknownServiceHandler(p.serve), grpc.StatsHandler(dialer{driverSocket}))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return p
}

// Calls are those that were passed on, in the order of their answers.
func (p *CSI) Calls() []Call { return p.recorded() }

// Answer gives what matches a status code, and does not pass it on.
func (p *CSI) Answer(code codes.Code, match func(Call) bool) *Rule {
	return p.when(Before, match, func(context.Context, *Rule, Call) error { return status.Error(code, "the proxy says so") })
}

func (p *CSI) serve(_ any, stream grpc.ServerStream) error {
	err := p.relay(stream)
	if errors.Is(err, ErrDrop) {
		return status.Error(codes.Unavailable, err.Error())
	}
	return err
}

func (p *CSI) relay(stream grpc.ServerStream) error {
	ctx := stream.Context()
	path, _ := grpc.MethodFromServerStream(stream)
	method, request, response, err := messages(path)
	if err != nil {
		return status.Errorf(codes.Unimplemented, "%s: %v", path, err)
	}
	if err := stream.RecvMsg(request); err != nil {
		return err
	}
	call := Call{Method: method, Request: request, Start: time.Now()}
	if err := p.pass(ctx, Before, call); err != nil {
		return err
	}
	p.forward(func() Call {
		err = ctx.Value(linkKey{}).(*link).invoke(ctx, path, request, response)
		if call.End, call.Code = time.Now(), status.Code(err); err == nil {
			call.Response = response
		}
		return call
	})
	if err := p.pass(ctx, After, call); err != nil {
		return err
	}
	if err != nil {
		return err
	}
	return stream.SendMsg(response)
}

// messages returns the name and the empty messages of a method such as /csi.v1.Controller/CreateVolume.
func messages(path string) (name string, request, response proto.Message, err error) {
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(strings.TrimPrefix(path, "/"), "/", ".")))
	method, ok := found.(protoreflect.MethodDescriptor)
	if !ok {
		return "", nil, nil, errors.Join(errors.New("no such method"), err)
	}
	in, inErr := protoregistry.GlobalTypes.FindMessageByName(method.Input().FullName())
	out, outErr := protoregistry.GlobalTypes.FindMessageByName(method.Output().FullName())
	if err := errors.Join(inErr, outErr); err != nil {
		return "", nil, nil, err
	}
	return string(method.Name()), in.New().Interface(), out.New().Interface(), nil
}

// link is the connection to the driver that serves one connection to the proxy.
type link struct {
	conn *grpc.ClientConn
	err  error
}

type linkKey struct{}

// invoke keeps the caller's deadline, but does not end with the caller.
func (l *link) invoke(caller context.Context, path string, request, response proto.Message) error {
	if l.err != nil {
		return l.err
	}
	deadline, ok := caller.Deadline()
	if !ok {
		deadline = time.Now().Add(harness.Timeout)
	}
	ctx, cancel := context.WithDeadline(context.WithoutCancel(caller), deadline)
	defer cancel()
	return l.conn.Invoke(ctx, path, request, response)
}

// dialer gives each connection a link. A stats handler is gRPC's only notice of connections.
type dialer struct{ socket string }

func (d dialer) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	const redial = 100 * time.Millisecond
	l := &link{}
	l.conn, l.err = grpc.NewClient("unix://"+d.socket, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: redial, Multiplier: 1, MaxDelay: redial}, MinConnectTimeout: harness.Timeout}))
	return context.WithValue(ctx, linkKey{}, l)
}

func (dialer) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); !ended {
		return
	}
	if l := ctx.Value(linkKey{}).(*link); l.err == nil {
		// Calls that were passed on may still be running.
		time.AfterFunc(harness.Timeout, func() { _ = l.conn.Close() })
	}
}

func (dialer) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }

func (dialer) HandleRPC(context.Context, stats.RPCStats) {}
