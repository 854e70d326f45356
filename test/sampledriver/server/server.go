// Package server is the sample driver's process: CSI on one Unix socket,
// control on another, a folder for each volume, and a journal.
//
// Its invariant: a change is on disk and in the journal before any caller hears
// of it. The journal is thus both the state after a kill and the full history.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"os"
	"sync"
	"syscall"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"

	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

type server struct {
	dir string
	// config never changes; the modes in force are in backend.Config.
	config Config

	mu      sync.Mutex
	backend *backend.Backend
	journal *os.File
	seq     uint64
	rules   []*rule
}

// Run serves the driver whose state is in dir until ctx ends. The control
// socket is optional; once it accepts connections, the CSI socket does too.
func Run(ctx context.Context, config Config, dir, csiSocket, controlSocket string) error {
	s := &server{dir: dir, config: config.WithDefaults(), backend: backend.New(config.Backend)}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return fmt.Errorf("another driver is using %s: %w", dir, err)
	}
	if err := s.restore(); err != nil {
		return fmt.Errorf("restore the state in %s: %w", dir, err)
	}

	listener, err := listen(csiSocket)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	if controlSocket != "" {
		control, err := listen(controlSocket)
		if err != nil {
			return err
		}
		defer func() { _ = control.Close() }()
		controlling := rpc.NewServer()
		if err := controlling.Register(&Control{s}); err != nil {
			return err
		}
		go controlling.Accept(control)
	}

	service := grpc.NewServer(grpc.UnaryInterceptor(s.intercept), grpc.StatsHandler(connections{s}))
	csi.RegisterIdentityServer(service, identity{server: s})
	csi.RegisterControllerServer(service, controller{server: s})
	csi.RegisterNodeServer(service, node{server: s})
	defer context.AfterFunc(ctx, service.Stop)()
	if err := service.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// listen replaces a socket that a killed process left behind.
func listen(socket string) (net.Listener, error) {
	if info, err := os.Lstat(socket); err == nil && info.Mode().Type() == os.ModeSocket {
		if err := os.Remove(socket); err != nil {
			return nil, err
		}
	}
	return net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: socket})
}

// change runs one operation of the backend and makes its changes last, which
// it can have even when it fails. call is the call that causes them, or 0.
func (s *server) change(call uint64, operate func() ([]backend.Change, error)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	changes, err := operate()
	for _, c := range changes {
		must(s.applyToFolders(c))
	}
	if len(changes) > 0 {
		s.record(Record{Call: call, Changes: changes})
	}
	return err
}
