package cluster

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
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

func TestQuestionsShareOnlyAListingThatStartsAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live := pagesOnCue{pages: make(chan corev1.PersistentVolumeList)}
		r := &Reader{settings: settings, live: live}
		var askers sync.WaitGroup
		ask := func(handle string, want int) {
			askers.Go(func() {
				if findings, err := r.Find(t.Context(), Question{Volume: volumeid.ID{Driver: settings.Driver.Name, Handle: handle}}); err != nil || len(findings.Holders) != want {
					t.Errorf("handle %s: %d holders, error %v; want %d", handle, len(findings.Holders), err, want)
				}
			})
			synctest.Wait()
		}
		ask("early", 0)
		ask("late", 1)
		ask("foreign", 0)

		live.pages <- corev1.PersistentVolumeList{}
		first := corev1.PersistentVolumeList{Items: []corev1.PersistentVolume{volume("a", "other", "foreign")}}
		first.Continue = "more"
		live.pages <- first
		live.pages <- corev1.PersistentVolumeList{Items: []corev1.PersistentVolume{volume("b", "ours.example.com", "late")}}
		askers.Wait()
	})
}

func TestFailedListingAnswersNothing(t *testing.T) {
	live := pagesOnCue{pages: make(chan corev1.PersistentVolumeList)}
	close(live.pages)
	if _, err := (&Reader{settings: settings, live: live}).Find(t.Context(), Question{}); err == nil {
		t.Error("a failed listing passed for an empty one")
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
