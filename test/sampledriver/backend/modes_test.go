package backend

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var epoch = time.Unix(1_000_000, 0)

type fixture struct {
	*testing.T
	*Backend
	now time.Time
}

func newFixture(t *testing.T, modes Modes) *fixture {
	return &fixture{t, New(Config{Zones: []string{"a", "b"}, Modes: modes}), epoch}
}

// create makes a call, and checks its code and how many volumes there are after it.
func (f *fixture) create(r Request, want codes.Code, volumes int) Volume {
	f.Helper()
	v, _, err := f.Create(r, f.now)
	if status.Code(err) != want || len(f.Volumes()) != volumes {
		f.Fatalf("create %+v: got %v and %d volumes, want %v and %d", r, err, len(f.Volumes()), want, volumes)
	}
	return v
}

func (f *fixture) remove(id string) []Change {
	f.Helper()
	changes, err := f.Delete(id, f.Config.Secret)
	if err != nil {
		f.Fatal(err)
	}
	return changes
}

// pick returns what a test expects with its mode on, or off.
func pick[T any](on bool, with, without T) T {
	if on {
		return with
	}
	return without
}

// Each scenario runs with its mode and without, so the switch is what makes the difference.
func TestModes(t *testing.T) {
	x := Request{Name: "x"}
	in := func(zone string) Request { return Request{Name: "x", Preferred: []string{zone}} }
	only := func(zone string) Request { return Request{Name: "x", Requisite: []string{zone}} }
	scenarios := map[string]struct {
		modes    Modes
		scenario func(f *fixture, on bool)
	}{
		"CreateThenInternal": {Modes{CreateThenInternal: true}, func(f *fixture, on bool) {
			f.create(x, pick(on, codes.Internal, codes.OK), 1)
			f.create(x, codes.OK, 1)
		}},
		"NamesPerZone": {Modes{NamesPerZone: true}, func(f *fixture, on bool) {
			f.create(in("a"), codes.OK, 1)
			f.create(in("a"), codes.OK, 1)
			f.create(in("b"), codes.OK, pick(on, 2, 1))
		}},
		"NamesPerZone with no preference": {Modes{NamesPerZone: true}, func(f *fixture, on bool) {
			for range 20 {
				_, _, _ = f.Create(x, f.now)
			}
			f.create(x, codes.OK, pick(on, 2, 1))
		}},
		"ForgetOnConflict": {Modes{ForgetOnConflict: true}, func(f *fixture, on bool) {
			changed := Request{Name: "x", Parameters: map[string]string{"type": "fast"}}
			f.create(x, codes.OK, 1)
			f.create(changed, codes.AlreadyExists, 1)
			f.create(changed, pick(on, codes.OK, codes.AlreadyExists), pick(on, 2, 1))
		}},
		"ForgetOnConflict after deletion": {Modes{ForgetOnConflict: true}, func(f *fixture, on bool) {
			f.remove(f.create(x, codes.OK, 1).ID)
			f.create(x, pick(on, codes.AlreadyExists, codes.OK), pick(on, 0, 1))
			f.create(x, codes.OK, 1)
		}},
		"ForgetNamesAfter": {Modes{ForgetNamesAfter: time.Hour}, func(f *fixture, on bool) {
			f.create(x, codes.OK, 1)
			f.now = epoch.Add(time.Hour - 1)
			f.create(x, codes.OK, 1)
			f.now = epoch.Add(time.Hour)
			f.create(x, codes.OK, pick(on, 2, 1))
		}},
		"SourceFirst": {Modes{SourceFirst: true}, func(f *fixture, on bool) {
			clone := Request{Name: "clone", Source: Source{VolumeID: f.create(x, codes.OK, 1).ID}}
			f.create(clone, codes.OK, 2)
			f.remove(clone.Source.VolumeID)
			f.create(clone, pick(on, codes.NotFound, codes.OK), 1)
		}},
		"NeedsClaim": {Modes{NeedsClaim: codes.FailedPrecondition}, func(f *fixture, on bool) {
			f.create(x, codes.OK, 1)
			f.LoseClaim("x")
			f.create(x, pick(on, codes.FailedPrecondition, codes.OK), 1)
			f.create(Request{Name: "y"}, codes.OK, 2)
		}},
		"DestructiveReplay": {Modes{DestructiveReplay: true}, func(f *fixture, on bool) {
			first := f.create(x, codes.OK, 1)
			f.create(x, codes.OK, 1)
			if _, kept := f.Volume(first.ID); kept == on {
				f.Errorf("first volume kept: %v", kept)
			}
		}},
		"SecretsFirst": {Modes{SecretsFirst: true}, func(f *fixture, on bool) {
			f.Config.Secret = map[string]string{"key": "s3cret"}
			refusal := pick(on, codes.InvalidArgument, codes.Unauthenticated)
			f.create(x, refusal, 0)
			v := f.create(Request{Name: "x", Secrets: f.Config.Secret}, codes.OK, 1)
			f.create(x, pick(on, codes.InvalidArgument, codes.OK), 1)
			if _, err := f.Delete(v.ID, nil); status.Code(err) != refusal {
				f.Errorf("delete without the secret: %v", err)
			}
		}},
		"EchoTopology": {Modes{EchoTopology: true}, func(f *fixture, on bool) {
			f.create(only("a"), codes.OK, 1)
			v := f.create(only("b"), pick(on, codes.OK, codes.AlreadyExists), 1)
			if actual := f.Volumes()[0].Zone; v.Zone != pick(on, "b", "") || actual != "a" {
				f.Errorf("reported in %q, really in %q", v.Zone, actual)
			}
		}},
		"AlwaysAborted": {Modes{AlwaysAborted: true}, func(f *fixture, on bool) {
			for range 3 {
				f.create(x, pick(on, codes.Aborted, codes.OK), pick(on, 0, 1))
			}
		}},
		"NoLock": {Modes{NoLock: true}, func(f *fixture, on bool) {
			first, _ := f.Begin(x)
			f.create(x, pick(on, codes.OK, codes.Aborted), pick(on, 1, 0))
			if _, _, err := f.Finish(first, f.now); err != nil {
				f.Fatal(err)
			}
			f.create(x, pick(on, codes.Internal, codes.OK), pick(on, 2, 1))
		}},
		"SharedFolders": {Modes{SharedFolders: true}, func(f *fixture, on bool) {
			claim := func(name string) map[string]string {
				return map[string]string{"subDir": "../${pvc.metadata.name}", "csi.storage.k8s.io/pvc/name": name}
			}
			first := f.create(Request{Name: "x", Parameters: claim("db")}, codes.OK, 1)
			second := f.create(Request{Name: "y", Parameters: claim("db")}, codes.OK, 2)
			f.create(Request{Name: "z", Parameters: claim("web")}, codes.OK, 3)
			wiped := strings.Join(f.remove(first.ID)[0].Wiped, ",")
			if wiped != pick(on, second.ID, "") || strings.Contains(first.Folder, "/") {
				f.Errorf("deleting folder %q wiped %q", first.Folder, wiped)
			}
		}},
		"FolderParameter": {Modes{SharedFolders: true, FolderParameter: "shareName"}, func(f *fixture, on bool) {
			team := map[string]string{"shareName": "team"}
			first := f.create(Request{Name: "x", Parameters: team}, codes.OK, 1)
			if second := f.create(Request{Name: "y", Parameters: team}, codes.OK, 2); (first.Folder == second.Folder) != on {
				f.Errorf("the folders are %q and %q", first.Folder, second.Folder)
			}
		}},
		"NameIsID": {Modes{NameIsID: true}, func(f *fixture, on bool) {
			if v := f.create(x, codes.OK, 1); (v.ID == "x") != on {
				f.Errorf("the ID is %q", v.ID)
			}
			f.ForgetNames()
			f.create(x, codes.OK, pick(on, 1, 2))
		}},
		"IDFormat": {Modes{IDFormat: "zones/{zone}/disks/{name}"}, func(f *fixture, on bool) {
			if v := f.create(in("b"), codes.OK, 1); (v.ID == "zones/b/disks/x") != on || strings.Contains(v.Folder, "/") {
				f.Errorf("the ID is %q, and the folder %q", v.ID, v.Folder)
			}
		}},
		"ImportID": {Modes{ImportID: "old"}, func(f *fixture, on bool) {
			_, _, _ = f.Insert(Volume{ID: "old"}, f.now)
			if v := f.create(x, codes.OK, pick(on, 1, 2)); (v.ID == "old") != on {
				f.Errorf("the ID is %q", v.ID)
			}
		}},
		"DeleteSkippedWithoutSecret": {Modes{DeleteSkippedWithoutSecret: true}, func(f *fixture, on bool) {
			v := f.create(x, codes.OK, 1)
			if changes := f.remove(v.ID); len(changes) != pick(on, 0, 1) {
				f.Errorf("a delete without a secret made the changes %v", changes)
			}
			if _, err := f.Delete(v.ID, map[string]string{"key": "s3cret"}); err != nil || len(f.Volumes()) != 0 {
				f.Errorf("a delete with a secret: %v, and %d volumes left", err, len(f.Volumes()))
			}
		}},
		"KeepSnapshotsInUse": {Modes{KeepSnapshotsInUse: true}, func(f *fixture, on bool) {
			s, _, _ := f.InsertSnapshot(Snapshot{}, f.now)
			v := f.create(Request{Name: "x", Source: Source{SnapshotID: s.ID}}, codes.OK, 1)
			if _, err := f.DeleteSnapshot(s.ID); status.Code(err) != pick(on, codes.FailedPrecondition, codes.OK) {
				f.Fatalf("delete a snapshot in use: %v", err)
			}
			f.remove(v.ID)
			if _, err := f.DeleteSnapshot(s.ID); err != nil || len(f.Snapshots()) != 0 {
				f.Errorf("delete an unused snapshot: %v", err)
			}
		}},
	}
	for name, s := range scenarios {
		t.Run(name+"/on", func(t *testing.T) { s.scenario(newFixture(t, s.modes), true) })
		t.Run(name+"/off", func(t *testing.T) { s.scenario(newFixture(t, Modes{}), false) })
	}
}

func TestAFolderTokenStaysLiteralWithoutItsMetadata(t *testing.T) {
	f := newFixture(t, Modes{SharedFolders: true})
	for i, name := range []string{"x", "y"} {
		literal := map[string]string{"subDir": "${pv.metadata.name}"}
		expanded := merged(literal, map[string]string{"csi.storage.k8s.io/pv/name": name})
		if v := f.create(Request{Name: name, Parameters: expanded}, codes.OK, 2*i+1); v.Folder != "shared-"+name {
			t.Errorf("with metadata the folder is %q", v.Folder)
		}
		if v := f.create(Request{Name: name + "2", Parameters: literal}, codes.OK, 2*i+2); !strings.Contains(v.Folder, "pv.metadata.name") {
			t.Errorf("without metadata the folder is %q", v.Folder)
		}
	}
}

func TestZonesFillInOrderOfPreference(t *testing.T) {
	f := newFixture(t, Modes{})
	f.Config.Capacity = map[string]int64{"a": 10, "b": 10}
	request := func(name string) Request {
		return Request{Name: name, Size: 10, Preferred: []string{"unknown", "b"}, Requisite: []string{"a", "b"}}
	}
	first, second := f.create(request("1"), codes.OK, 1), f.create(request("2"), codes.OK, 2)
	if first.Zone != "b" || second.Zone != "a" {
		t.Errorf("zones are %q and %q, want b and a", first.Zone, second.Zone)
	}
	f.create(request("3"), codes.ResourceExhausted, 2)
	f.remove(first.ID)
	f.create(request("3"), codes.OK, 2)
}

func TestListing(t *testing.T) {
	for mode, want := range map[Listing][2]string{
		"":                {"ab cd e", "ab cd e"},
		ListUnimplemented: {"Unimplemented", "Unimplemented"},
		ListRepeats:       {"aba cda ea", "aba cda ea"},
		ListSkips:         {"a c ", "b d "},
		ListAborts:        {"ab Aborted", "ab Aborted"},
		ListLoops:         {"ab cd e ab cd", "ab cd e ab cd"},
	} {
		f := newFixture(t, Modes{Listing: mode})
		for i, name := range strings.Split("ab-cde", "") {
			f.create(Request{Name: name}, codes.OK, i+1)
		}
		f.remove(f.Volumes()[2].ID)
		if got := [2]string{f.listing(), f.listing()}; got != want {
			t.Errorf("mode %q: two listings are %q, want %q", mode, got, want)
		}
	}
}

// listing spells out at most five pages.
func (f *fixture) listing() string {
	var pages []string
	for token := ""; len(pages) == 0 || token != "" && len(pages) < 5; {
		page, next, err := f.List(token, 2)
		var names strings.Builder
		if err != nil {
			names.WriteString(status.Code(err).String())
		}
		for _, v := range page {
			names.WriteString(v.Name)
		}
		pages, token = append(pages, names.String()), next
	}
	return strings.Join(pages, " ")
}
