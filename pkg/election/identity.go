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

// identity is the name under which a process holds the Lease.
//
// A process takes any Lease that bears its name for its own. So a sidecar that
// restarts in place need not wait if it takes the name of the one before it, but
// it must be sure that that one is dead: a host name proves nothing, since pods
// can share it. Each process therefore binds an abstract socket for its name,
// which the kernel frees only when the process ends.
type identity struct {
	name string
	// place starts the names of all processes that can see each other's sockets.
	// It is empty where that cannot be told.
	place string
	bound net.PacketConn
}

func newIdentity(hostname, csiSocket string) *identity {
	id := &identity{name: sanitize(hostname) + "_" + string(uuid.NewUUID())}
	boot, noBoot := os.ReadFile("/proc/sys/kernel/random/boot_id")
	network, noNetwork := os.Readlink("/proc/self/ns/net")
	if errors.Join(noBoot, noNetwork) == nil {
		id.place = fmt.Sprintf("%s_%.6x_", sanitize(hostname), sha256.Sum256([]byte(string(boot)+network+csiSocket)))
		id.take(id.place + string(uuid.NewUUID()))
	}
	return id
}

// take assumes a name of this place, unless a living process has it.
func (id *identity) take(name string) {
	if id.place == "" || !strings.HasPrefix(name, id.place) {
		return
	}
	if bound, err := net.ListenPacket("unixgram", fmt.Sprintf("@volume-ledger/%x", sha256.Sum256([]byte(name)))); err == nil {
		id.name, id.bound = name, bound
	}
}
