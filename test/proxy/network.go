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

// NetworkState is what a Network does with its connections, old and new.
type NetworkState string

const (
	// Working passes all bytes on.
	Working NetworkState = "working"
	// Resetting resets each connection, as a load balancer with no backend does.
	Resetting NetworkState = "resetting"
	// Dropping keeps each connection open, and passes nothing on.
	Dropping NetworkState = "dropping"
)

// Network is the network between a client and a test's API server: a relay of TCP on loopback.
type Network struct {
	// Kubeconfig is the path of the given credentials, pointed at the relay.
	Kubeconfig string

	mu      sync.Mutex
	state   NetworkState
	clients []*net.TCPConn
}

// StartNetwork starts a working relay to the server in a kubeconfig. It ends with t.
func StartNetwork(t harness.T, kubeconfig string) *Network {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	harness.Must(t, err)
	server, err := url.Parse(config.Host)
	harness.Must(t, err)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	harness.Must(t, err)
	n := &Network{Kubeconfig: filepath.Join(tempDir(t), "kubeconfig"), state: Working}
	t.Cleanup(func() {
		_ = listener.Close()
		n.Set(Resetting)
	})
	go func() {
		for {
			client, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			go n.relay(client, server.Host)
		}
	}()
	config.Host = "https://" + listener.Addr().String()
	harness.Must(t, controlplane.WriteKubeconfig(n.Kubeconfig, config))
	return n
}

// Set changes the state. Any but Dropping resets the open connections, which may have lost bytes.
func (n *Network) Set(state NetworkState) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.state = state; state != Dropping {
		for _, client := range n.clients {
			_ = client.Close()
		}
		n.clients = nil
	}
}

func (n *Network) is(state NetworkState) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.state == state
}

func (n *Network) relay(client *net.TCPConn, address string) {
	defer client.Close()
	_ = client.SetLinger(0) // Closing then resets.
	n.mu.Lock()
	n.clients = append(n.clients, client)
	n.mu.Unlock()
	if n.is(Resetting) {
		// A reset that comes before the first bytes could fail the dial, which is a plainer error.
		_, _ = client.Read(make([]byte, 1))
		return
	}
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go n.copy(client, server)
	n.copy(server, client)
}

func (n *Network) copy(to, from net.Conn) {
	for buffer := make([]byte, 32<<10); ; {
		size, err := from.Read(buffer)
		if err == nil && !n.is(Dropping) {
			_, err = to.Write(buffer[:size])
		}
		if err != nil {
			return
		}
	}
}
