package sampledriver

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
)

func TestStateSurvivesAKill(t *testing.T) {
	r := start(t, Config{})
	id := r.create(request("kept"), codes.OK)
	check(r.WriteData(id, []byte("rows")))
	r.remove(r.create(request("gone"), codes.OK), codes.OK)
	gate := must(r.Hold(Gate{Method: CreateVolume, Stage: AfterEffect}))
	r.createInBackground("cut-off")
	check(gate.Wait(r.ctx, 1))

	r.Kill()
	before := must(r.Volumes())
	if err := r.ForgetNames(); !errors.Is(err, ErrNotRunning) {
		t.Errorf("controlling a dead driver: %v", err)
	}
	check(r.SetModes(Modes{CreateThenInternal: true}))
	// What a kill in the middle of a create leaves: a folder and half a record.
	check(os.Mkdir(filepath.Join(r.VolumesDir(), "unrecorded"), 0o750))
	journal := must(os.OpenFile(filepath.Join(r.dir, "journal.jsonl"), os.O_APPEND|os.O_WRONLY, 0))
	must(journal.WriteString(`{"Seq":`))
	check(journal.Close())
	check(r.Restart(r.ctx))
	r.connect()

	if diff := cmp.Diff(before, must(r.Volumes())); diff != "" {
		t.Error(diff)
	}
	r.wantVolumes(2)
	r.wantData(id, "rows")
	if again := r.create(request("kept"), codes.OK); again != id || strings.Contains(id, "kept") {
		t.Errorf("IDs are %q, then %q", id, again)
	}
	r.create(request("new"), codes.Internal)
	r.wantVolumes(3)

	history := must(r.History())
	cut, replay := history[3], history[4]
	if cut.Ended() || cut.Code == codes.OK || len(cut.Created) != 1 {
		t.Errorf("the call that was cut off: %+v", cut)
	}
	if replay.Start.Seq <= cut.Effect.Seq || replay.Connection == cut.Connection || replay.Created != nil {
		t.Errorf("the call after the restart: %+v", replay)
	}
}

func TestHistory(t *testing.T) {
	r := start(t, Config{})
	id := r.create(request("x"), codes.OK)
	volume := must(r.Volume(id))
	r.create(request(""), codes.InvalidArgument)
	r.connect()
	r.remove(id, codes.OK)

	history := must(r.History())
	create, refused, remove := history[0], history[1], history[2]
	for claim, holds := range map[string]bool{
		"request":     proto.Equal(create.Request, request("x")),
		"response":    create.Response.(*csi.CreateVolumeResponse).GetVolume().GetVolumeId() == id,
		"order":       create.Start.Seq < create.Effect.Seq && create.Effect.Seq < create.End.Seq && create.End.Seq < refused.Start.Seq,
		"times":       !create.End.Time.Before(create.Start.Time) && create.Deadline.After(create.End.Time),
		"refusal":     refused.Code == codes.InvalidArgument && refused.Response == nil && refused.Effect == Moment{},
		"connections": create.Connection == refused.Connection && create.Connection != remove.Connection,
		"deletion":    remove.Method == DeleteVolume && remove.Name == "x",
		"volumes":     cmp.Equal(create.Created, []Volume{volume}) && cmp.Equal(remove.Destroyed, []Volume{volume}),
	} {
		if !holds {
			t.Errorf("wrong %s in %+v", claim, history)
		}
	}
}

func TestFaults(t *testing.T) {
	r := start(t, Config{})
	twice := must(r.Fail(Fault{Method: CreateVolume, Name: "x", Count: 2, Code: codes.Unavailable}))
	r.create(request("x"), codes.Unavailable)
	r.create(request("other"), codes.OK)
	r.create(request("x"), codes.Unavailable)
	check(twice.Wait(r.ctx, 2))
	r.wantVolumes(1)
	id := r.create(request("x"), codes.OK)

	always := must(r.Fail(Fault{Method: DeleteVolume, Name: "x", Code: codes.Internal}))
	for range 3 {
		r.remove(id, codes.Internal)
	}
	r.wantVolumes(2)
	check(always.Release())
	must(r.Fail(Fault{Method: DeleteVolume, Stage: AfterEffect, Code: codes.Unknown}))
	r.remove(id, codes.Unknown)
	r.wantVolumes(1)

	if _, err := r.Fail(Fault{Method: "CreateVolumes", Code: codes.Internal}); err == nil {
		t.Error("a misspelt method was accepted")
	}
}

func TestAHeldCallOutlivesItsCaller(t *testing.T) {
	for name, test := range map[string]struct {
		stage            Stage
		modes            Modes
		whileHeld, after int
		second           codes.Code
	}{
		"on arrival":             {stage: OnArrival, after: 1},
		"before the effect":      {stage: BeforeEffect, second: codes.Aborted, after: 1},
		"before it with no lock": {stage: BeforeEffect, modes: Modes{NoLock: true}, after: 2},
		"after the effect":       {stage: AfterEffect, whileHeld: 1, after: 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, Config{Backend: Backend{Modes: test.modes}})
			gate := must(r.Hold(Gate{Method: CreateVolume, Stage: test.stage, Count: 1}))
			hangUp := r.createInBackground("x")
			check(gate.Wait(r.ctx, 1))
			hangUp()
			r.wantVolumes(test.whileHeld)
			// This call follows the cancellation on the same connection.
			r.create(request("x"), test.second)
			check(gate.Release())
			if call := r.firstCreate(Call.Ended); call.Code != codes.OK || !call.CallerGone {
				t.Errorf("the held call: %+v", call)
			}
			r.wantVolumes(test.after)
		})
	}
}

func TestASlowCallOutlivesItsCaller(t *testing.T) {
	const slow = 200 * time.Millisecond
	r := start(t, Config{Backend: Backend{Modes: Modes{Slow: slow}}})
	hangUp := r.createInBackground("x")
	r.firstCreate(func(Call) bool { return true })
	hangUp()
	if call := r.firstCreate(Call.Ended); call.Effect.Time.Sub(call.Start.Time) < slow {
		t.Errorf("the slow call: %+v", call)
	}
	r.wantVolumes(1)
}

func TestForgetNamesAndLoseClaimLast(t *testing.T) {
	r := start(t, Config{Backend: Backend{Modes: Modes{NeedsClaim: codes.Unknown}}})
	r.create(request("x"), codes.OK)
	check(r.ForgetNames())
	check(r.LoseClaim("y"))
	check(r.Restart(r.ctx))
	r.connect()
	r.create(request("x"), codes.OK)
	r.create(request("y"), codes.Unknown)
	r.wantVolumes(2)
}

func TestClonesAndSnapshotsCopyData(t *testing.T) {
	r := start(t, Config{Capabilities: everything})
	source := must(r.InsertVolume(Volume{ID: "projects/p/disks/old"}))
	check(r.WriteData(source.ID, []byte("monday")))
	snapshot := must(r.InsertSnapshot(Snapshot{VolumeID: source.ID}))
	check(r.WriteData(source.ID, []byte("tuesday")))
	clone := r.create(cloneRequest("clone", source.ID), codes.OK)
	check(r.RemoveVolume(source.ID))

	restore := request("restore")
	restore.VolumeContentSource = &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Snapshot{
		Snapshot: &csi.VolumeContentSource_SnapshotSource{SnapshotId: snapshot.ID},
	}}
	r.wantData(r.create(restore, codes.OK), "monday")
	r.wantData(clone, "tuesday")
	if _, err := r.ReadData(source.ID); !errors.Is(err, ErrNoVolume) {
		t.Errorf("reading a removed volume: %v", err)
	}
	check(r.RemoveSnapshot(snapshot.ID))
	if left := must(r.Snapshots()); len(left) != 0 {
		t.Errorf("snapshots left: %v", left)
	}
}

func TestDeletingASharedFolderWipesTheOtherVolume(t *testing.T) {
	r := start(t, Config{})
	check(r.SetModes(Modes{SharedFolders: true}))
	var ids []string
	for _, name := range []string{"x", "y"} {
		shared := request(name)
		shared.Parameters = map[string]string{"subDir": "fixed"}
		ids = append(ids, r.create(shared, codes.OK))
	}
	check(r.WriteData(ids[1], []byte("rows")))
	r.wantData(ids[0], "rows")
	r.remove(ids[0], codes.OK)
	r.wantData(ids[1], "")
	if wiped := must(r.Calls(DeleteVolume, "x"))[0].Wiped; !cmp.Equal(wiped, ids[1:]) {
		t.Errorf("wiped %v, want %v", wiped, ids[1:])
	}
}

func BenchmarkCreateVolume(b *testing.B) {
	r := start(b, Config{})
	for i := 0; b.Loop(); i++ {
		r.create(request(strconv.Itoa(i)), codes.OK)
	}
}
