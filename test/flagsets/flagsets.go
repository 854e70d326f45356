// Package flagsets lists the command lines with which real drivers' charts and
// manifests run csi-provisioner.
//
// Its invariant: a filled-in set names no socket, listen address or namespace
// but those that the test gave.
package flagsets

import (
	"maps"
	"slices"
	"strings"
)

// Set is one driver's way to run the sidecar, with placeholders in braces.
type Set struct {
	Driver string
	// Flags are separated by spaces.
	Flags string
	Env   map[string]string
}

// Values fill the placeholders.
type Values struct {
	// Socket is the absolute path of the driver's socket.
	Socket string
	// Listen is a loopback address with a port.
	Listen string
	// Namespace is for the lease, the pod and capacity objects.
	Namespace string
	// Pod must exist, with its owners, for the sets that enable capacity.
	Pod  string
	Node string
}

func (v Values) fill(text string) string {
	return strings.NewReplacer(
		"{socket}", v.Socket, "{listen}", v.Listen, "{namespace}", v.Namespace, "{pod}", v.Pod, "{node}", v.Node,
	).Replace(text)
}

// Of returns the set of one driver, which must be among All.
func Of(driver string) Set {
	sets := All()
	return sets[slices.IndexFunc(sets, func(set Set) bool { return set.Driver == driver })]
}

// Args returns the sidecar's arguments.
func (s Set) Args(v Values) []string {
	args := strings.Fields(s.Flags)
	for i, arg := range args {
		args[i] = v.fill(arg)
	}
	return args
}

// Environ returns the sidecar's environment, as NAME=value. Where the set has no
// POD_NAMESPACE, it is added: it stands in for the service account's namespace,
// which a sidecar has only inside a pod.
func (s Set) Environ(v Values) []string {
	env := map[string]string{"POD_NAMESPACE": "{namespace}"}
	maps.Copy(env, s.Env)
	var environ []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		environ = append(environ, name+"="+v.fill(env[name]))
	}
	return environ
}
