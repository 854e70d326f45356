package main

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// A change is a watch event, and when it arrived.
type change struct {
	name string
	at   time.Time
}

// changeBuffer keeps the times true while the experiment is busy sending.
const changeBuffer = 1 << 14

// inform returns once the informer has synced. It runs until stop is called, or the turn ends.
func (r *run) inform(informer cache.SharedIndexInformer, handler cache.ResourceEventHandlerFuncs) (stop func()) {
	ctx, stop := context.WithCancel(r.t.Context())
	r.t.Cleanup(stop)
	_, err := informer.AddEventHandler(handler)
	r.Must(err)
	go informer.RunWithContext(ctx)
	r.until("a watch has synced", 10*time.Millisecond, informer.HasSynced)
	return stop
}

// watchBound tells of each claim of the namespace as it turns Bound.
func (r *run) watchBound() <-chan change {
	bound := make(chan change, changeBuffer)
	r.inform(coreinformers.NewPersistentVolumeClaimInformer(r.Cluster.Clientset(), r.Namespace, 0, nil), cache.ResourceEventHandlerFuncs{
		UpdateFunc: func(before, after any) {
			claim := after.(*corev1.PersistentVolumeClaim)
			if claim.Status.Phase == corev1.ClaimBound && before.(*corev1.PersistentVolumeClaim).Status.Phase != corev1.ClaimBound {
				bound <- change{claim.Name, time.Now()}
			}
		},
	})
	return bound
}

// watchGone tells of each PV as it goes.
func (r *run) watchGone() (_ <-chan change, stop func()) {
	gone := make(chan change, changeBuffer)
	return gone, r.inform(coreinformers.NewPersistentVolumeInformer(r.Cluster.Clientset(), 0, nil), cache.ResourceEventHandlerFuncs{
		DeleteFunc: func(any) { gone <- change{at: time.Now()} },
	})
}

// watchNewIntents tells of each intent as it is stored.
func (r *run) watchNewIntents() (_ <-chan change, stop func()) {
	api, err := metadata.NewForConfig(r.Cluster.Config())
	r.Must(err)
	stored := make(chan change, changeBuffer)
	intents := ledgerv1.SchemeGroupVersion.WithResource(ledgerv1.Plural)
	return stored, r.inform(metadatainformer.NewFilteredMetadataInformer(api, intents, "", 0, nil, nil).Informer(), cache.ResourceEventHandlerFuncs{
		AddFunc: func(any) { stored <- change{at: time.Now()} },
	})
}

// await returns the next n changes.
func (r *run) await(what string, n int, from <-chan change) []change {
	check := time.NewTicker(time.Second)
	defer check.Stop()
	seen := make([]change, 0, n)
	for last := time.Now(); len(seen) < n; {
		select {
		case s := <-from:
			seen, last = append(seen, s), time.Now()
		case <-check.C:
			r.checkWait(what, last)
		}
	}
	return seen
}
