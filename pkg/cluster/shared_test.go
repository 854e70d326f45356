package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// slowReader has every object, and takes a second to say so.
type slowReader struct {
	client.Reader
	reads atomic.Int32
}

func (r *slowReader) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	r.reads.Add(1)
	time.Sleep(time.Second)
	into.SetLabels(map[string]string{"name": key.Name})
	return nil
}

func TestOnlyEqualReadsThatOverlapAreShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live := &slowReader{}
		reader := Shared(live)
		read := func(name string, into client.Object) {
			if err := reader.Get(t.Context(), client.ObjectKey{Name: name}, into); err != nil || into.GetLabels()["name"] != name {
				t.Errorf("reading %s gave the labels %v and the error %v", name, into.GetLabels(), err)
			}
			clear(into.GetLabels()) // The others must not notice.
		}
		var readers sync.WaitGroup
		for range 10 {
			readers.Go(func() { read("a", &corev1.PersistentVolume{}) })
			readers.Go(func() { read("b", &corev1.PersistentVolume{}) })
			readers.Go(func() { read("a", &corev1.PersistentVolumeClaim{}) })
		}
		readers.Wait()
		read("a", &corev1.PersistentVolume{})
		if got := live.reads.Load(); got != 4 {
			t.Errorf("there were %d requests, want 4", got)
		}
	})
}
