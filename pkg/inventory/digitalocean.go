package inventory

import (
	"strings"
	"time"
)

var digitalOcean = backend{
	name:    "DigitalOcean",
	drivers: []string{"dobs.csi.digitalocean.com", "com.digitalocean.csi.dobs"},
	command: "doctl compute volume list --output json",

	signature: []string{"size_gigabytes", "droplet_ids"},
	required:  []string{"id", "name", "size_gigabytes", "droplet_ids", "created_at"},
	read:      readDigitalOcean,
}

func readDigitalOcean(o object) (*disk, error) {
	var v struct {
		ID          string `json:"id"`
		Name        string `json:"name"`
		Description string `json:"description"`
		Size        size   `json:"size_gigabytes"`
		Region      struct {
			Slug string `json:"slug"`
		} `json:"region"`
		Droplets []size    `json:"droplet_ids"`
		Tags     []string  `json:"tags"`
		Created  time.Time `json:"created_at"`
	}
	if err := o.decode(&v); err != nil {
		return nil, err
	}
	d := &disk{id: v.ID, bytes: v.Size.gibibytes(), location: v.Region.Slug, created: v.Created, attached: new(len(v.Droplets) > 0), origin: originIn(v.Name, nil)}
	if v.Description == "Created by DigitalOcean CSI driver" {
		d.madeForClaim, d.pvName = true, v.Name
	}
	for _, tag := range v.Tags {
		if cluster, found := strings.CutPrefix(tag, "k8s:"); found && cluster != "worker" {
			d.clusters = append(d.clusters, cluster)
		}
	}
	return d, nil
}
