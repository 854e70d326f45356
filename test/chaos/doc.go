// Package chaos churns claims past two replicas of the sidecar while they are killed, stopped for longer than their
// lease, given errors by the API server and shown stale views, and while driver and API server restart.
// Meanwhile people rescue claims by hand, change policies, classes and flags, roll back, and use the plugin:
// they pause deletions, and restore or delete Released PVs, some of which wait for a delay.
//
// Invariant: the seed fixes each claim's script and the order of the faults, though not how they interleave.
// Once the faults stop, the oracle must find nothing leaked, lost or stuck.
//
//	go test ./test/chaos                              a short run
//	go test ./test/chaos -v -claims 5000 -kills 200   as "make chaos" does
package chaos
