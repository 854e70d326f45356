package harness

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/test/process"
)

// World is one test's share of a cluster. Its driver name, its namespace and the
// names of its cluster-scoped objects are its own, so worlds do not see each other.
type World struct {
	Cluster    *Cluster
	Namespace  string
	DriverName string
	// Dir is a scratch folder with a path short enough for Unix sockets.
	Dir string
	// Driver is the sample driver, once StartDriver has run.
	Driver *Driver

	t          T
	clearAtEnd bool
	serial     atomic.Int32
	// nameLock is set if the test has chosen its driver's name, and is locked until the world ends.
	nameLock *sync.Mutex

	mu        sync.Mutex
	processes []*process.Process
	sidecars  []*Sidecar
	drivers   []*Driver
	created   []client.Object
}

// NewWorld makes a world with nothing running in it. Its processes end with t.
func (c *Cluster) NewWorld(t T) *World {
	t.Helper()
	return c.NewNamedWorld(t, fmt.Sprintf("w%d", c.worlds.Add(1)))
}

// NewNamedWorld is NewWorld with a chosen namespace, from which its other names follow.
func (c *Cluster) NewNamedWorld(t T, id string) *World {
	t.Helper()
	dir, err := os.MkdirTemp("", id+"-")
	Must(t, err)
	w := &World{Cluster: c, Namespace: id, DriverName: id + ".sample.volumeledger.io", Dir: dir, t: t}
	t.Cleanup(w.end)
	Must(t, c.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: id}}))
	return w
}

// Name turns a short name into the world's name for a cluster-scoped object.
func (w *World) Name(short string) string { return w.Namespace + "-" + short }

// context outlasts the test's own, which is cancelled before cleanups run.
func (w *World) context() context.Context { return context.WithoutCancel(w.t.Context()) }

func (w *World) end() {
	defer os.RemoveAll(w.Dir)
	if w.nameLock != nil {
		defer w.nameLock.Unlock()
	}
	if w.t.Failed() {
		w.t.Logf("%s", w.Report())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range slices.Backward(w.processes) {
		p.Kill()
	}
	for _, d := range w.drivers {
		if err := d.Close(); err != nil {
			w.t.Logf("remove the driver's files: %v", err)
		}
	}
	if w.clearAtEnd {
		w.clear()
	}
}

// clear deletes the world's objects, which would slow later tests down. That is the only harm if it fails.
func (w *World) clear() {
	ctx, api := w.context(), w.Cluster.Client
	objects := w.created
	volumes, _ := w.volumes()
	for i := range volumes {
		objects = append(objects, &volumes[i])
	}
	intents, _ := w.intents()
	for i := range intents {
		objects = append(objects, &intents[i])
	}
	for _, object := range objects {
		if api.Delete(ctx, object) == nil {
			_ = api.Patch(ctx, object, withoutFinalizers)
		}
	}
}

var withoutFinalizers = client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))

// Must fails on an error.
func (w *World) Must(err error) {
	w.t.Helper()
	Must(w.t, err)
}

// Want fails with the message unless the condition is true.
func (w *World) Want(condition bool, format string, args ...any) {
	w.t.Helper()
	w.Must(Expect(condition, format, args...))
}

// Create stores any object as the administrator, and fills in what the API server set.
func (w *World) Create(object client.Object) {
	w.t.Helper()
	w.Must(w.Cluster.Client.Create(w.context(), object))
	if w.clearAtEnd {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.created = append(w.created, object.DeepCopyObject().(client.Object))
	}
}

// Refresh reads an object anew, by its name.
func (w *World) Refresh(object client.Object) {
	w.t.Helper()
	w.Must(w.read(object))
}

// read leaves the object as it was if it fails. It decodes into an empty one, as otherwise removed fields would linger.
func (w *World) read(object client.Object) error {
	fresh := reflect.New(reflect.TypeOf(object).Elem())
	target := fresh.Interface().(client.Object)
	target.GetObjectKind().SetGroupVersionKind(object.GetObjectKind().GroupVersionKind())
	if err := w.Cluster.Client.Get(w.context(), client.ObjectKeyFromObject(object), target); err != nil {
		return err
	}
	reflect.ValueOf(object).Elem().Set(fresh.Elem())
	return nil
}

// Exists reports whether this very object, by UID where it has one, is still stored.
func (w *World) Exists(object client.Object) bool {
	w.t.Helper()
	exists, err := w.exists(object)
	w.Must(err)
	return exists
}

func (w *World) exists(object client.Object) (bool, error) {
	stored := object.DeepCopyObject().(client.Object)
	if err := w.read(stored); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return object.GetUID() == "" || object.GetUID() == stored.GetUID(), nil
}

// List reads objects of any world.
func (w *World) List(list client.ObjectList, options ...client.ListOption) {
	w.t.Helper()
	w.Must(w.Cluster.Client.List(w.context(), list, options...))
}

// Update reads the object anew, calls edit, and stores it. It repeats that on a conflict.
func (w *World) Update(object client.Object, edit func()) {
	w.t.Helper()
	w.rewrite(object, edit, func() error { return w.Cluster.Client.Update(w.context(), object) })
}

// UpdateStatus is Update for the status subresource.
func (w *World) UpdateStatus(object client.Object, edit func()) {
	w.t.Helper()
	w.rewrite(object, edit, func() error { return w.Cluster.Client.Status().Update(w.context(), object) })
}

func (w *World) rewrite(object client.Object, edit func(), store func() error) {
	w.t.Helper()
	var err error
	w.Eventually(object.GetName()+" is stored without a conflict", func() error {
		w.Refresh(object)
		edit()
		if err = store(); apierrors.IsConflict(err) {
			return err
		}
		return nil
	})
	w.Must(err)
}

// Delete asks for deletion, and does not wait for finalizers.
func (w *World) Delete(objects ...client.Object) {
	w.t.Helper()
	for _, object := range objects {
		w.Must(w.Cluster.Client.Delete(w.context(), object))
	}
}

// DeleteAndWait is Delete, then WaitGone.
func (w *World) DeleteAndWait(objects ...client.Object) {
	w.t.Helper()
	w.Delete(objects...)
	w.WaitGone(objects...)
}

// DeleteNamespace asks for the deletion of the world's namespace, and returns it for WaitGone.
func (w *World) DeleteNamespace() *corev1.Namespace {
	w.t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}}
	w.Delete(namespace)
	return namespace
}

// StripFinalizers removes all of an object's finalizers, as an impatient user would. It may be gone already.
func (w *World) StripFinalizers(object client.Object) {
	w.t.Helper()
	w.Must(client.IgnoreNotFound(w.Cluster.Client.Patch(w.context(), object, withoutFinalizers)))
}

// ForceDelete deletes objects, strips their finalizers, and waits until they are gone.
func (w *World) ForceDelete(objects ...client.Object) {
	w.t.Helper()
	w.Delete(objects...)
	for _, object := range objects {
		w.StripFinalizers(object)
	}
	w.WaitGone(objects...)
}

// Kubectl runs kubectl as the administrator, in the world's namespace, and returns its output.
func (w *World) Kubectl(args ...string) string {
	w.t.Helper()
	output, err := w.Cluster.Kubectl(w.context(), append([]string{"--namespace", w.Namespace}, args...)...)
	w.Must(err)
	return output
}
