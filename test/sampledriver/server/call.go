package server

import (
	"context"
	"path"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

// call is a CSI call in progress.
type call struct {
	seq          uint64
	method, name string
	// attempt is set for CreateVolume, the one call with a running phase.
	attempt backend.Attempt
}

type (
	callKey       struct{}
	connectionKey struct{}
)

func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

// intercept records a call and takes it through its stages.
func (s *server) intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	c := s.recordStart(ctx, info.FullMethod, request.(proto.Message))
	var response any
	err := s.runUntilEffect(c, request.(proto.Message))
	if err == nil {
		response, err = handle(context.WithValue(ctx, callKey{}, c), request)
		if fault := s.pass(c, AfterEffect); fault != nil {
			response, err = nil, fault
		}
	}

	end := &CallEnd{Code: status.Code(err), Message: status.Convert(err).Message(), CallerGone: ctx.Err() != nil}
	if err == nil {
		end.Response = marshal(response.(proto.Message))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.record(Record{Call: c.seq, End: end})
	return response, err
}

// runUntilEffect takes a call up to its effect.
func (s *server) runUntilEffect(c *call, request proto.Message) error {
	if err := s.pass(c, OnArrival); err != nil {
		return err
	}
	create, ok := request.(*csi.CreateVolumeRequest)
	if !ok {
		return s.pass(c, BeforeEffect)
	}

	r, err := s.backendRequest(create)
	if err != nil {
		return err
	}
	s.mu.Lock()
	c.attempt, err = s.backend.Begin(r)
	slow := s.backend.Config.Modes.Slow
	s.mu.Unlock()
	if err != nil {
		return err
	}
	if err := s.pass(c, BeforeEffect); err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.backend.Abandon(c.attempt)
		return err
	}
	time.Sleep(slow)
	return nil
}

func (s *server) recordStart(ctx context.Context, fullMethod string, request proto.Message) *call {
	start := &CallStart{FullMethod: fullMethod, Connection: ctx.Value(connectionKey{}).(uint64), Request: marshal(request)}
	start.Deadline, _ = ctx.Deadline()

	s.mu.Lock()
	defer s.mu.Unlock()
	switch r := request.(type) {
	case interface{ GetName() string }:
		start.Name = r.GetName()
	case interface{ GetVolumeId() string }:
		v, _ := s.backend.Volume(r.GetVolumeId())
		start.Name = v.Name
	}
	return &call{seq: s.record(Record{Start: start}), method: path.Base(fullMethod), name: start.Name}
}

func marshal(m proto.Message) []byte {
	data, err := proto.Marshal(m)
	must(err)
	return data
}

// connections numbers each connection from the journal's sequence, so that no
// number in the history comes twice, even across restarts.
type connections struct{ s *server }

func (c connections) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	c.s.seq++
	return context.WithValue(ctx, connectionKey{}, c.s.seq)
}

func (connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (connections) HandleConn(context.Context, stats.ConnStats)                     {}
func (connections) HandleRPC(context.Context, stats.RPCStats)                       {}
