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
