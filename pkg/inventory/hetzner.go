package inventory

import (
	"strconv"
	"time"
)

var hetzner = backend{
	name:    "Hetzner",
	drivers: []string{"csi.hetzner.cloud"},
	command: "hcloud volume list --output json",

	signature: []string{"server", "linux_device"},
	required:  []string{"id", "name", "size", "server", "created"},
	read:      readHetzner,
}

func readHetzner(o object) (*disk, error) {
	var v struct {
		ID   size   `json:"id"`
		Name string `json:"name"`
		Size size   `json:"size"`
		// The status stays "available" while a server has the volume.
		Server   *size `json:"server"`
		Location struct {
			Name string `json:"name"`
		} `json:"location"`
		Labels  map[string]string `json:"labels"`
		Created time.Time         `json:"created"`
	}
	if err := o.decode(&v); err != nil {
		return nil, err
	}
	d := &disk{
		id: strconv.FormatInt(int64(v.ID), 10), bytes: v.Size.gibibytes(), location: v.Location.Name, created: v.Created,
		attached: new(v.Server != nil), origin: originIn(v.Name, v.Labels, "", csiPrefix),
	}
	d.madeForClaim = d.madeForClaim || v.Labels["managed-by"] == "csi-driver"
	return d, nil
}
