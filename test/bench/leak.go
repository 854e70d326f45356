package main

import (
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// leak leaves n volumes whose handles nobody knows and whose claims are gone,
// with no sidecar running.
func (r *rig) leak(n int) {
	lost := r.Driver.Fail(sampledriver.Fault{Method: sampledriver.CreateVolume, Stage: sampledriver.AfterEffect, Code: codes.Unavailable})
	sidecar := r.launch(ours, append([]string{"--retry-interval-start=5m"}, unthrottled...)...)
	r.claim(n)
	r.until("the backend holds every volume", func() bool { return len(r.Driver.Volumes()) == n })
	sidecar.Kill()
	lost.Release()

	r.deleteClaims()
	r.until("the claims are gone", func() bool {
		var claims corev1.PersistentVolumeClaimList
		r.List(&claims, client.InNamespace(r.Namespace), client.Limit(1))
		return len(claims.Items) == 0
	})
}
