package exporter

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// quietServer has no claims, and ends each watch after a while with no event.
type quietServer struct {
	lasts    time.Duration
	lists    atomic.Int32
	listedAt atomic.Pointer[time.Time]
}

func (s *quietServer) List(context.Context, metav1.ListOptions) (*corev1.PersistentVolumeClaimList, error) {
	s.lists.Add(1)
	s.listedAt.Store(new(time.Now()))
	return &corev1.PersistentVolumeClaimList{}, nil
}

func (s *quietServer) Watch(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
	w := watch.NewFake()
	go func() {
		defer w.Stop()
		select {
		case <-time.After(s.lasts):
		case <-ctx.Done():
		}
	}()
	return w, nil
}

func TestAMirrorIsTrustedOnlyWhileItsWatchesWork(t *testing.T) {
	const maxSilence = 90 * time.Second
	for name, c := range map[string]struct {
		lasts time.Duration
		work  bool
	}{
		"a quiet cluster":                {maxSilence / 2, true},
		"a proxy that cuts idle streams": {15 * time.Second, true},
		"watches that are cut at once":   {0, false},
		"watches that never end":         {24 * time.Hour, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &quietServer{lasts: c.lasts}
				m := newMirror("claims", server, standing.SummarizeClaim, maxSilence)
				go m.run(t.Context())
				for range 1000 {
					time.Sleep(time.Second)
					synctest.Wait()
					trusted := true
					m.snapshot(&trusted)
					lists, age := server.lists.Load(), time.Since(*server.listedAt.Load())
					if c.work && (!trusted || lists != 1) || !c.work && trusted && age > maxSilence {
						t.Fatalf("trusted is %t, %s after list number %d: %v", trusted, age, lists, m.err())
					}
				}
			})
		})
	}
}
