package inventory

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/csi-translation-lib/plugins"
)

var cinder = backend{
	name:    "Cinder",
	drivers: []string{plugins.CinderDriverName},
	command: "openstack volume list --long --format json",

	signature: []string{"Attached to", "Bootable", "Properties"},
	required:  []string{"ID", "Name", "Status", "Size", "Properties"},
	undated:   true,
	read:      readCinder,

	typeParameters: []string{"type"},
}

func readCinder(o object) (*disk, error) {
	var v struct {
		ID, Name, Status, Type string
		Size                   size
		Properties             cinderProperties
		// Each of these is a string in some releases of the client.
		Bootable   jsontext.Value
		AttachedTo jsontext.Value `json:"Attached to"`
	}
	if err := o.decode(&v); err != nil || v.Status == "deleting" {
		return nil, err
	}
	free := slices.Contains([]string{"available", "creating", "error", "error_deleting"}, v.Status) &&
		slices.Contains([]string{"", "null"}, strings.Trim(string(v.AttachedTo), "[]\" \t\r\n"))
	d := &disk{id: v.ID, bytes: v.Size.gibibytes(), diskType: v.Type, attached: new(!free), creating: v.Status == "creating"}
	d.origin = originIn(v.Name, v.Properties, csiPrefix, createdFor)
	if strings.EqualFold(strings.Trim(string(v.Bootable), `"`), "true") {
		d.purpose = bootDisk
	}
	cluster, byDriver := v.Properties[plugins.CinderDriverName+"/cluster"]
	d.madeForClaim = d.madeForClaim || byDriver
	// This is the default name, so it does not identify a cluster.
	if cluster != "kubernetes" {
		d.clusters = []string{cluster}
	}
	return d, nil
}

// cinderProperties are an object, or from older clients a string of the form a='1', b='2'.
type cinderProperties map[string]string

var cinderProperty = regexp.MustCompile(`([^\s,=']+)='([^']*)'`)

func (p *cinderProperties) UnmarshalJSON(value []byte) error {
	var pairs string
	if json.Unmarshal(value, &pairs) != nil {
		return json.Unmarshal(value, (*map[string]string)(p))
	}
	*p = cinderProperties{}
	for _, pair := range cinderProperty.FindAllStringSubmatch(pairs, -1) {
		(*p)[pair[1]] = pair[2]
	}
	return nil
}
