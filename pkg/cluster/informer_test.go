package cluster

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/volume-ledger/volume-ledger/pkg/scope"
)

var ours = scope.Scope{Driver: "ours.example.com"}

func volume(name, driver, handle string) corev1.PersistentVolume {
	return corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{
			CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: handle},
		}},
	}
}

// Clusters that cannot stream a first list take this path.
func TestListIsPagedAndKeepsOnlyOurs(t *testing.T) {
	pages := map[string]*corev1.PersistentVolumeList{
		"":     {ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "more"}, Items: []corev1.PersistentVolume{volume("a", "ours.example.com", "1"), volume("b", "other", "2")}},
		"more": {ListMeta: metav1.ListMeta{ResourceVersion: "7"}, Items: []corev1.PersistentVolume{volume("c", "ours.example.com", "3")}},
	}
	list, err := FilterFor(ours, noticeNone).list(t.Context(), &toolscache.ListWatch{
		ListWithContextFunc: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if options.Limit == 0 || options.ResourceVersion != "" {
				t.Errorf("listed with %+v, want a page of the latest state", options)
			}
			return pages[options.Continue], nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	items, err := meta.ExtractListWithAlloc(list)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, item := range items {
		names = append(names, item.(*corev1.PersistentVolume).Name)
	}
	if version := list.(metav1.ListInterface).GetResourceVersion(); !slices.Equal(names, []string{"a", "c"}) || version != "7" {
		t.Errorf("kept %v at version %s, want a and c at 7", names, version)
	}
}

func TestWatchDropsWhatIsNotOursOrNoLongerIs(t *testing.T) {
	source := watch.NewFakeWithChanSize(4, false)
	source.Add(new(volume("foreign", "other", "1")))
	source.Add(new(volume("ours", "ours.example.com", "2")))
	source.Modify(new(volume("estranged", "other", "3")))
	source.Action(watch.Bookmark, &corev1.PersistentVolume{})
	source.Stop()

	var got []string
	for event := range FilterFor(ours, noticeNone).watch(source, nil).ResultChan() {
		got = append(got, string(event.Type)+" "+event.Object.(*corev1.PersistentVolume).Name)
	}
	if want := []string{"ADDED ours", "DELETED estranged", "BOOKMARK "}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAWatchThatOutlivesItsTimeoutIsEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, swallowed := time.Now(), watch.NewFake()
		<-FilterFor(ours, noticeNone).watch(swallowed, overdue(metav1.ListOptions{TimeoutSeconds: new(int64(300))})).ResultChan()
		if lasted := time.Since(began); lasted != 6*time.Minute || !swallowed.IsStopped() {
			t.Errorf("it lasted %s, and stopped is %t", lasted, swallowed.IsStopped())
		}
	})
}
