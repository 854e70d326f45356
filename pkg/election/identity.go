package election

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/util/uuid"
)

// identity is the name under which a process owns the Lease.
//
// client-go treats a Lease with its own identity as already won. So a sidecar that
// restarts in place leads at once if it reuses the name of the process before it.
// It must first be sure that the earlier process has ended, and a host name does
// not prove that, since pods can share one. Each process therefore binds an abstract
// socket for its name, which the kernel frees only when the process ends.
type identity struct {
	name string
	// prefix starts the names of all processes that can see each other's sockets.
	// It is empty on a system where that cannot be determined.
	prefix string
	// bound is kept so that the garbage collector does not close the socket.
	bound net.PacketConn
}

func newIdentity(hostname, csiSocket string) *identity {
	id := &identity{name: sanitize(hostname) + "_" + string(uuid.NewUUID())}
	boot, noBoot := os.ReadFile("/proc/sys/kernel/random/boot_id")
	network, noNetwork := os.Readlink("/proc/self/ns/net")
	if errors.Join(noBoot, noNetwork) == nil {
		id.prefix = fmt.Sprintf("%s_%.6x_", sanitize(hostname), sha256.Sum256([]byte(string(boot)+network+csiSocket)))
		id.take(id.prefix + string(uuid.NewUUID()))
	}
	return id
}

// take switches to a name that has our prefix, unless a running process has that name.
func (id *identity) take(name string) {
	if id.prefix == "" || !strings.HasPrefix(name, id.prefix) {
		return
	}
	if bound, err := net.ListenPacket("unixgram", fmt.Sprintf("@volume-ledger/%x", sha256.Sum256([]byte(name)))); err == nil {
		id.name, id.bound = name, bound
	}
}
