package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

// auditPolicy has the API server log each write request of the sidecar, failed
// ones too. Access reviews are sent as writes, but store nothing. The Lease
// and its events, in the sidecar's namespace, do not grow with the volumes.
var auditPolicy = fmt.Sprintf(`apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: None
  resources: [{group: authorization.k8s.io}, {group: authentication.k8s.io}]
- level: None
  namespaces: [%[1]s]
- level: Metadata
  users: ["system:serviceaccount:%[1]s:%[2]s"]
  verbs: [create, update, patch, delete, deletecollection]
`, harness.SystemNamespace, harness.SidecarAccount)

// writes counts what the sidecar asks the API server to store.
func (b *bench) writes() ([]row, error) {
	const volumes, quiet = 100, 5 * time.Second
	provision := row{figure: "API writes to provision a volume"}
	remove := row{figure: "API writes to delete a volume"}
	rest := row{figure: fmt.Sprintf("API writes in a restart and %s at rest, with %d volumes", 4*quiet, volumes)}
	size := row{figure: "An intent once Bound, bytes"}

	dir, err := os.MkdirTemp("", "bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	policy, log := filepath.Join(dir, "policy.yaml"), filepath.Join(dir, "audit.log")
	if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
		return nil, err
	}
	options := harness.Options{ControlPlane: controlplane.Options{Args: map[controlplane.Component][]string{
		controlplane.APIServer: {"--audit-policy-file=" + policy, "--audit-log-path=" + log},
	}}}

	err = b.alternate(1, options, func(r *rig, s side) {
		// count returns the writes from now until some quiet seconds after work is done.
		count := func(work func()) float64 {
			before := r.lines(log)
			work()
			r.pause(quiet)
			return float64(r.lines(log) - before)
		}
		sidecar := r.launch(s, unthrottled...)
		provision.add(s, count(func() { r.provision(volumes); r.settle() })/volumes)
		if s == ours {
			size.add(s, float64(len(r.rawIntent(r.Intents()[0].Name))))
		}
		rest.add(s, count(func() { sidecar.Restart(); r.pause(3 * quiet) }))
		remove.add(s, count(func() {
			r.deleteClaims()
			r.until("the PVs are gone", func() bool { return len(r.PVs()) == 0 })
		})/volumes)
	})
	return []row{provision, remove, rest, size}, err
}

func (r *rig) lines(path string) int {
	content, err := os.ReadFile(path)
	r.must(err)
	return bytes.Count(content, []byte("\n"))
}

// rawIntent is the intent's JSON, which is also the form that etcd holds.
func (r *rig) rawIntent(name string) []byte {
	raw, err := r.Cluster.Clientset().Discovery().RESTClient().Get().
		AbsPath("/apis", ledgerv1.SchemeGroupVersion.String(), ledgerv1.Plural, name).DoRaw(r.t.Context())
	r.must(err)
	return raw
}
