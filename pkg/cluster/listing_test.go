package cluster

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// pagesOnCue serves each listing of PVs from a channel, so that a test says when one ends.
type pagesOnCue struct {
	client.Reader
	pages chan corev1.PersistentVolumeList
}

func (l pagesOnCue) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	if volumes, ok := list.(*corev1.PersistentVolumeList); ok {
		if *volumes, ok = <-l.pages; !ok {
			return errors.New("the API server is down")
		}
	}
	return nil
}

func TestCallersShareOnlyARecentListingThatStartsAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live := pagesOnCue{pages: make(chan corev1.PersistentVolumeList, 4)}
		r := &Reader{scope: ours, live: live, listings: newListings()}
		want := func(after time.Time, holders ...string) {
			t.Helper()
			if listing, err := r.Listing(t.Context(), after); err != nil || !slices.Equal(listing.PVs["handle"], holders) {
				t.Errorf("the listing is %+v with error %v, want holders %v", listing, err, holders)
			}
		}
		first := corev1.PersistentVolumeList{Items: []corev1.PersistentVolume{volume("a", "other", "handle")}}
		first.Continue = "more"
		live.pages <- corev1.PersistentVolumeList{}
		live.pages <- first
		live.pages <- corev1.PersistentVolumeList{Items: []corev1.PersistentVolume{volume("b", "ours.example.com", "handle")}}
		live.pages <- corev1.PersistentVolumeList{Items: []corev1.PersistentVolume{volume("c", "ours.example.com", "handle")}}

		early := time.Now()
		want(early)
		time.Sleep(time.Second)
		want(early)
		want(time.Now(), "b")
		want(early, "b")
		time.Sleep(MaxLag + time.Second)
		want(early, "c")
	})
}

func TestFailedListingAnswersNothing(t *testing.T) {
	live := pagesOnCue{pages: make(chan corev1.PersistentVolumeList)}
	close(live.pages)
	r := &Reader{scope: ours, live: live, listings: newListings()}
	for range 2 {
		if _, err := r.Listing(t.Context(), time.Time{}); err == nil {
			t.Error("a failed listing passed for an empty one")
		}
	}
}

func TestOnlyTheAPIServersOwnNotFoundMeansAbsent(t *testing.T) {
	claims := corev1.Resource("persistentvolumeclaims")
	if !Absent(apierrors.NewNotFound(claims, "data")) {
		t.Error("a missing object is not absent")
	}
	if Absent(apierrors.NewGenericServerResponse(http.StatusNotFound, "get", claims, "data", "404 page not found", 0, true)) {
		t.Error("a bare 404 passed for a missing object")
	}
}
