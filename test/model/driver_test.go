package model

import (
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

// modes are the habits of the backend that the sidecar can tell apart. The
// secret is only ever there or missing, and with it missing no call is made.
var modes = []struct {
	name string
	backend.Modes
}{
	{"WellBehaved", backend.Modes{}},
	{"CreateThenInternal", backend.Modes{CreateThenInternal: true}},
	{"NamesPerZone", backend.Modes{NamesPerZone: true}},
	{"ForgetOnConflict", backend.Modes{ForgetOnConflict: true}},
	{"ForgetNames", backend.Modes{ForgetNamesAfter: 15 * time.Minute}},
	{"SourceFirst", backend.Modes{SourceFirst: true}},
	{"NeedsClaim", backend.Modes{NeedsClaim: codes.FailedPrecondition}},
	{"DestructiveReplay", backend.Modes{DestructiveReplay: true}},
	{"SecretsFirst", backend.Modes{SecretsFirst: true}},
	{"EchoTopology", backend.Modes{EchoTopology: true}},
	{"AlwaysAborted", backend.Modes{AlwaysAborted: true}},
	{"NoLock", backend.Modes{NoLock: true}},
	{"SharedFolders", backend.Modes{SharedFolders: true}},
	{"Slow", backend.Modes{Slow: time.Minute}},
	{"TooSmall", backend.Modes{Reply: backend.ReplyTooSmall}},
	{"SourceIgnored", backend.Modes{Reply: backend.ReplySourceIgnored}},
	{"EmptyID", backend.Modes{Reply: backend.ReplyEmptyID}},
}

var secret = map[string]string{"key": "value"}

// creation is a CreateVolume that the backend has begun. It outlives its caller.
type creation struct {
	attempt backend.Attempt
	name    string
	// excuse is the limit, if any, that covers what the call does.
	excuse limit
	done   bool
	volume backend.Volume
	err    error
}

func (t *task) createVolume(i *intent, checked int) (backend.Volume, error) {
	spec := &i.Spec
	t.lock(spec.VolumeName)
	defer delete(t.busy, spec.VolumeName)
	t.wait()
	t.say("calls CreateVolume")
	c := &creation{name: spec.VolumeName, excuse: t.checkCall(i, checked)}
	request := backend.Request{
		Name: spec.VolumeName, Size: spec.Request.RequiredBytes, Secrets: secret,
		Preferred: []string{spec.SelectedNode}, Requisite: []string{spec.SelectedNode},
		Parameters: spec.Request.Parameters, Mutable: spec.Request.MutableParameters,
	}
	if spec.Source != nil {
		request.Source.VolumeID = spec.Source.Handle
	}
	if t.fault() {
		c.err = status.Error(pick(t.random.Int(), []codes.Code{codes.Unavailable, codes.Internal, codes.ResourceExhausted}), "a passing fault")
	} else if c.attempt, c.err = t.backend.Begin(request); c.err == nil {
		t.creations = append(t.creations, c)
	}
	t.wait()
	volume, err := backend.Volume{}, c.err
	switch {
	case err != nil:
	case t.fault() || t.backend.Config.Modes.Slow > 0 && !c.done && t.random.IntN(3) > 0:
		err = status.Error(codes.DeadlineExceeded, "no reply in time")
	default:
		t.finish(c)
		t.wait()
		volume, err = c.volume, c.err
	}
	if driver.Sort(err) == driver.Running {
		t.lastRunning[spec.VolumeName] = t.now
	}
	t.say("hears " + status.Code(err).String())
	return volume, err
}

func (t *task) lock(name string) {
	for t.busy[name] {
		t.wait()
	}
	t.busy[name] = true
}

func (w *world) finish(c *creation) {
	if c.done {
		return
	}
	var changes []backend.Change
	c.volume, changes, c.err = w.backend.Finish(c.attempt, w.now)
	c.done = true
	w.creations = slices.DeleteFunc(w.creations, func(other *creation) bool { return other == c })
	for _, change := range changes {
		if change.Volume != nil {
			w.logf("    backend: %s %.8s for %s", change.Kind, change.Volume.ID, c.name)
			w.checkCreation(c, change)
		}
	}
}

// deleteVolume reports whether the sidecar hears of a success.
func (t *task) deleteVolume(handle string) bool {
	t.wait()
	if t.fault() {
		return false
	}
	secrets := secret
	if t.secretGone {
		secrets = nil
	}
	changes, err := t.backend.Delete(handle, secrets)
	t.say("calls DeleteVolume and hears " + status.Code(err).String())
	for _, change := range changes {
		if change.Kind == backend.VolumeDestroyed {
			t.checkDeletion(change)
		}
	}
	t.wait()
	return err == nil && !t.fault()
}

func (w *world) attached(handle string) bool {
	volume, _ := w.backend.Volume(handle)
	return volume.AttachedTo != ""
}
