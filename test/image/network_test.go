package image_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

// These addresses are a sandbox's own.
const (
	// serviceHost is the one name in the API server's certificate.
	serviceHost, servicePort = "127.0.0.1", "443"
	// podIP is not localhost, since a kubelet cannot probe a server that listens only there.
	podIP = "127.0.0.2"
)

// service stands in for the kubernetes Service: it carries a sandbox's connections to the API server.
type service struct {
	listener net.Listener
	mu       sync.Mutex
	accepted []net.Conn
}

func (s *sandbox) serveAPI(apiServer string) (*service, error) {
	svc := &service{}
	err := s.do(func() (err error) {
		svc.listener, err = net.Listen("tcp4", net.JoinHostPort(serviceHost, servicePort))
		return err
	})
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			inside, err := svc.listener.Accept()
			if err != nil {
				return
			}
			svc.mu.Lock()
			svc.accepted = append(svc.accepted, inside)
			svc.mu.Unlock()
			go relay(inside, apiServer)
		}
	}()
	return svc, nil
}

// relay drops its errors, since the pod sees them as a closed connection.
func relay(inside net.Conn, address string) {
	defer inside.Close()
	outside, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer outside.Close()
		_, _ = io.Copy(outside, inside)
	}()
	_, _ = io.Copy(inside, outside)
}

// disconnect ends the open connections, and with them every watch.
func (svc *service) disconnect() {
	svc.mu.Lock()
	defer svc.mu.Unlock()
	for _, conn := range svc.accepted {
		conn.Close()
	}
	svc.accepted = nil
}

// httpClient connects from within the sandbox.
func (s *sandbox) httpClient() *http.Client {
	return &http.Client{Timeout: harness.Timeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, address string) (conn net.Conn, err error) {
			err = s.do(func() (err error) {
				conn, err = (&net.Dialer{}).DialContext(ctx, network, address)
				return err
			})
			return conn, err
		},
	}}
}
