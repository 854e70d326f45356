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
func (o *Witness) Write(volumeID, owner string) error {
	volume, err := o.world.Driver.Volume(volumeID)
	if err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	f := file{volumeID, owner, filepath.Join(volume.Folder, fmt.Sprint("data-", len(o.files)))}
	o.files = append(o.files, f)
	return os.WriteFile(f.path, []byte(owner), 0o600)
}

// Command is World.PluginChange, on the record. It may be called from any goroutine.
func (o *Witness) Command(command, intent string, flags ...string) (refusal string, err error) {
	o.mu.Lock()
	o.commands[intent] = append(o.commands[intent], command)
	o.mu.Unlock()
	return o.world.PluginChange(command, intent, flags...)
}

// Changed says that an operator has made a change. Call it before the next sidecar starts.
func (o *Witness) Changed(change Change) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.changes[change] = time.Now()
}

// Pause is World.PluginPause, on the record. During a pause it does nothing.
func (o *Witness) Pause() error {
	if o.Paused() {
		return nil
	}
	if err := o.world.PluginPause(); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pauses = append(o.pauses, Pause{From: time.Now()})
	return nil
}

// Resume is World.PluginResume, on the record. The pause counts as over even if that fails.
func (o *Witness) Resume() error {
	o.mu.Lock()
	if last := len(o.pauses) - 1; last >= 0 && o.pauses[last].Until.IsZero() {
		o.pauses[last].Until = time.Now()
	}
	o.mu.Unlock()
	return o.world.PluginResume()
}

// Paused reports whether Pause has succeeded, and Resume has not been called since.
func (o *Witness) Paused() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return Evidence{Pauses: o.pauses}.paused()
}
