package oracle

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// file is what one person wrote. Each has a file of their own, since volumes can share a folder.
type file struct{ volumeID, owner, path string }

func (f file) read() Data {
	text, err := os.ReadFile(f.path)
	return Data{VolumeID: f.volumeID, Owner: f.owner, Intact: err == nil && string(text) == f.owner}
}

// Write puts someone's data into a volume. It may be called from any goroutine.
func (r *Recorder) Write(volumeID, owner string) error {
	volume, err := r.world.Driver.Volume(volumeID)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	f := file{volumeID, owner, filepath.Join(volume.Folder, fmt.Sprint("data-", len(r.files)))}
	r.files = append(r.files, f)
	return os.WriteFile(f.path, []byte(owner), 0o600)
}

// Command is World.PluginChange, and is recorded. It may be called from any goroutine.
func (r *Recorder) Command(command, intent string, flags ...string) (refusal string, err error) {
	r.mu.Lock()
	r.commands[intent] = append(r.commands[intent], command)
	r.mu.Unlock()
	return r.world.PluginChange(command, intent, flags...)
}

// Changed says that an operator has made a change. Call it before the next sidecar starts.
func (r *Recorder) Changed(change Change) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changes[change] = time.Now()
}

// Pause is World.PluginPause, and is recorded. During a pause it does nothing.
func (r *Recorder) Pause() error {
	if r.Paused() {
		return nil
	}
	if err := r.world.PluginPause(); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pauses = append(r.pauses, Pause{From: time.Now()})
	return nil
}

// Resume is World.PluginResume, and is recorded. The pause counts as over even if that fails.
func (r *Recorder) Resume() error {
	r.mu.Lock()
	if last := len(r.pauses) - 1; last >= 0 && r.pauses[last].Until.IsZero() {
		r.pauses[last].Until = time.Now()
	}
	r.mu.Unlock()
	return r.world.PluginResume()
}

// Paused reports whether Pause has succeeded, and Resume has not been called since.
func (r *Recorder) Paused() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return Observations{Pauses: r.pauses}.paused()
}
