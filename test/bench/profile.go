package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/volume-ledger/volume-ledger/test/process"
)

// profileTime is fixed, since a server must be told it in advance. Idle seconds add little to a profile.
const profileTime = 20 * time.Second

// profile starts CPU profiles of the sidecar and the API server, if they were asked for.
func (r *run) profile(label string) (wait func()) {
	if r.profiles == "" {
		return func() {}
	}
	r.Must(os.MkdirAll(r.profiles, 0o755))
	stem := filepath.Join(r.profiles, fmt.Sprintf("%s-%s-%d", label, r.side, r.pair+1))
	config := r.Cluster.Config()
	admin, err := rest.HTTPClientFor(config)
	r.Must(err)
	group, ctx := errgroup.WithContext(r.t.Context())
	group.Go(func() error {
		return saveProfile(ctx, http.DefaultClient, "http://"+r.sidecar.Address, stem+"-sidecar.pprof")
	})
	group.Go(func() error { return saveProfile(ctx, admin, config.Host, stem+"-apiserver.pprof") })
	return func() { r.Must(group.Wait()) }
}

func saveProfile(ctx context.Context, client *http.Client, server, path string) error {
	profile, err := process.Get(ctx, client, fmt.Sprintf("%s/debug/pprof/profile?seconds=%.0f", server, profileTime.Seconds()))
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(profile), 0o644)
}
