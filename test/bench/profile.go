package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
)

// profileTime is fixed, since a server must be told it in advance. Idle seconds add little to a profile.
const profileTime = 20 * time.Second

// profile starts CPU profiles of the sidecar and the API server, if they were asked for.
func (r *rig) profile(label string) (wait func()) {
	if r.profiles == "" {
		return func() {}
	}
	r.must(os.MkdirAll(r.profiles, 0o755))
	stem := filepath.Join(r.profiles, fmt.Sprintf("%s-%s-%d", label, r.side, r.pair+1))
	config := r.Cluster.Config()
	admin, err := rest.HTTPClientFor(config)
	r.must(err)
	group, ctx := errgroup.WithContext(r.t.Context())
	group.Go(func() error {
		return saveProfile(ctx, http.DefaultClient, "http://"+r.sidecar.Address, stem+"-sidecar.pprof")
	})
	group.Go(func() error { return saveProfile(ctx, admin, config.Host, stem+"-apiserver.pprof") })
	return func() { r.must(group.Wait()) }
}

func saveProfile(ctx context.Context, client *http.Client, server, path string) error {
	profile, err := get(ctx, client, fmt.Sprintf("%s/debug/pprof/profile?seconds=%.0f", server, profileTime.Seconds()))
	if err != nil {
		return err
	}
	return os.WriteFile(path, profile, 0o644)
}

func get(ctx context.Context, client *http.Client, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
