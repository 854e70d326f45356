package proxy

import (
	"net"
	"net/url"
	"path/filepath"
	"sync"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

// LineState is what a Line does with its connections, old and new.
type LineState string

const (
	// Working passes all bytes on.
	Working LineState = "working"
	// Resetting resets each connection, as a load balancer with no backend does.
	Resetting LineState = "resetting"
	// Dropping keeps each connection open, and passes nothing on.
	Dropping LineState = "dropping"
)

// Line is the network between a client and a test's API server: a relay of TCP on loopback.
type Line struct {
	// Kubeconfig is the path of the given credentials, pointed at the relay.
	Kubeconfig string

	mu      sync.Mutex
	state   LineState
	clients []*net.TCPConn
}

// StartLine starts a working line to the server in a kubeconfig. It ends with t.
func StartLine(t harness.T, kubeconfig string) *Line {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	harness.Must(t, err)
	server, err := url.Parse(config.Host)
	harness.Must(t, err)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	harness.Must(t, err)
	l := &Line{Kubeconfig: filepath.Join(scratch(t), "kubeconfig"), state: Working}
	t.Cleanup(func() {
		_ = listener.Close()
		l.Set(Resetting)
	})
	go func() {
		for {
			client, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			go l.relay(client, server.Host)
		}
	}()
	config.Host = "https://" + listener.Addr().String()
	harness.Must(t, controlplane.WriteKubeconfig(l.Kubeconfig, config))
	return l
}

// Set changes the state. Any but Dropping resets the open connections, which may have lost bytes.
func (l *Line) Set(state LineState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state = state; state != Dropping {
		for _, client := range l.clients {
			_ = client.Close()
		}
		l.clients = nil
	}
}

func (l *Line) is(state LineState) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state == state
}

func (l *Line) relay(client *net.TCPConn, address string) {
	defer client.Close()
	_ = client.SetLinger(0) // Closing then resets.
	l.mu.Lock()
	l.clients = append(l.clients, client)
	l.mu.Unlock()
	if l.is(Resetting) {
		// A reset that comes before the first bytes could fail the dial, which is a plainer error.
		_, _ = client.Read(make([]byte, 1))
		return
	}
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go l.copy(client, server)
	l.copy(server, client)
}

func (l *Line) copy(to, from net.Conn) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err == nil && !l.is(Dropping) {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}
