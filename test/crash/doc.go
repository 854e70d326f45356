// Package crash stops a real sidecar at every write and every CSI call, lets people act meanwhile, and
// asks the oracle how things end. Its points come from a run with no faults, so new code is covered by itself.
//
// Each step of that run gives three points: a kill before it; a kill once it is applied, with its reply unsent;
// and a lost reply that the sidecar survives. Events and renewals of the Lease do not count as steps.
//
// Invariant: once a claim has reached its point, nothing more that the sidecar sends for it is applied.
// So one kill serves a claim for each outage, as if each had a kill of its own.
//
//	go test ./test/crash                  a slice; -seed repeats one
//	go test ./test/crash -v -all          every point, as "make crash" does
//	go test ./test/crash -v -all -run 'TestSweep/clone,Retain,after'
//
// With UPSTREAM_PROVISIONER set to any binary with csi-provisioner's flags, TestUpstream does the same to
// that. It reports what it finds, and does not fail on it.
package crash
