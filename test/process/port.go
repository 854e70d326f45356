package process

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// These ports lie below the kernel's ephemeral range, so no outgoing connection
// takes one before its server listens, or while that server restarts.
const (
	firstPort = 12000
	lastPort  = 32000
)

var handedOut sync.Map

// FreeAddress returns a loopback host:port that nothing listens on, and never the same one twice.
func FreeAddress() (string, error) {
	for range 1000 {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(firstPort+rand.IntN(lastPort-firstPort)))
		if _, used := handedOut.LoadOrStore(address, true); used {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", errors.New("found no free port on 127.0.0.1")
}
