package classpolicy

import (
	"regexp"
	"strconv"
	"strings"
)

// row is what was read in one driver's source. With only a name, it says that
// every volume has data of its own.
type row struct {
	// name is the driver's. A * at either end stands for any text.
	name string
	// parameters are the keys that can lead to existing data, as shortKey spells
	// them, each with the test that a safe value passes.
	parameters map[string]test
	// annotations are the claim's keys that lead to existing data, likewise spelt.
	annotations []string
	// always says why no class of the driver can be shown safe.
	always string
	// nameLimit is how much of a volume's name the backend is sure to keep.
	nameLimit int
	// createsDespite lists the refusals that can follow the making of a volume.
	createsDespite []string
	// replayDestroys means that a repeated CreateVolume can delete the volume that it finds.
	replayDestroys bool
	// createsAnother means that the call after an AlreadyExists makes a second volume.
	createsAnother bool
	unknown        bool
}

var drivers = []row{
	{name: "ebs.csi.aws.com", createsAnother: true},
	{name: "ebs.csi.eks.amazonaws.com", createsAnother: true},
	{name: "efs.csi.aws.com", parameters: map[string]test{"reuseaccesspoint": isFalse, "subpathpattern": uniqueOnEFS}, createsDespite: []string{"Unauthenticated"}},
	{name: "fsx.csi.aws.com", parameters: map[string]test{"s3importpath": isEmpty, "s3exportpath": isEmpty}},
	{name: "fsx.openzfs.csi.aws.com"},
	{name: "pd.csi.storage.gke.io", createsDespite: []string{"PermissionDenied", "ResourceExhausted", "InvalidArgument"}},
	{name: "filestore.csi.storage.gke.io", parameters: map[string]test{"share-pool": isEmpty}},
	{name: "disk.csi.azure.com", parameters: map[string]test{"diskname": uniqueOnAzureDisk}},
	{name: "file.csi.azure.com", parameters: map[string]test{"sharename": hasPVName}},
	{name: "blob.csi.azure.com", parameters: map[string]test{"containername": hasPVName}},
	{name: "diskplugin.csi.alibabacloud.com", parameters: map[string]test{"disk-id": isEmpty}, annotations: []string{"disk-id"}},
	{name: "nasplugin.csi.alibabacloud.com", parameters: map[string]test{"volumeas": notSharePath}},
	{name: "blockvolume.csi.oraclecloud.com"},
	{name: "fss.csi.oraclecloud.com"},
	{name: "csi.hetzner.cloud"},
	{name: "dobs.csi.digitalocean.com"},
	{name: "linodebs.csi.linode.com", nameLimit: 20},
	{name: "csi.scaleway.com"},
	{name: "cinder.csi.openstack.org"},
	{name: "*manila.csi.openstack.org"},
	{name: "csi.vsphere.vmware.com", replayDestroys: true},
	{name: "*rbd.csi.ceph.com"},
	{name: "*cephfs.csi.ceph.com", parameters: map[string]test{"backingsnapshot": isFalse}},
	{name: "driver.longhorn.io"},
	{name: "topolvm.io"},
	{name: "topolvm.cybozu.com"},
	{name: "local.csi.openebs.io"},
	{name: "zfs.csi.openebs.io"},
	{name: "io.openebs.csi-mayastor"},
	{name: "linstor.csi.linbit.com", parameters: map[string]test{"usepvcname": isFalse}},
	{name: "csi.juicefs.com"},
	{name: "seaweedfs-csi-driver", parameters: map[string]test{"path": isEmpty}},
	{name: "nfs.csi.k8s.io", parameters: map[string]test{"subdir": uniqueOrKept}},
	{name: "smb.csi.k8s.io", parameters: map[string]test{"subdir": uniqueOrKept}},
	{name: "hostpath.csi.k8s.io"},
	{name: "csi.trident.netapp.io", annotations: []string{"importoriginalname"}},
	{
		name:        "pxd.portworx.com",
		parameters:  map[string]test{"pure_vol_name": isEmpty, "proxy_endpoint": isEmpty, "proxy_nfs_exportpath": isEmpty, "proxy_nfs_subpath": isEmpty},
		annotations: []string{"pure_vol_name", "proxy_endpoint", "proxy_nfs_exportpath", "proxy_nfs_subpath"},
	},
	{name: "org.democratic-csi.*", always: "the driver's own configuration can lead two volumes to the same data"},
}

func rowOf(driver string) row {
	for _, r := range drivers {
		end, anyStart := strings.CutPrefix(r.name, "*")
		start, anyEnd := strings.CutSuffix(r.name, "*")
		if driver == r.name || anyStart && strings.HasSuffix("."+driver, "."+end) || anyEnd && strings.HasPrefix(driver, start) {
			return r
		}
	}
	// A known driver can run under another name, and its claims then mean the same.
	unknown := row{unknown: true}
	for _, r := range drivers {
		unknown.annotations = append(unknown.annotations, r.annotations...)
	}
	return unknown
}

// harmless reports whether no driver uses a parameter for a place. The secrets
// that CreateVolume does not get are harmless; the one that it gets can name a bucket.
var harmless = regexp.MustCompile(`(?i)^(` +
	`type|iops|iopsPerGB|throughput|encrypted|encryption|replicas|numberOfReplicas|fsType|tags|tagSpecification_\d+|` +
	`csi\.storage\.k8s\.io/(fstype|(node|controller)-[a-z]+-secret-name(space)?))$`).MatchString

// input is what a test may look at besides its own value.
type input struct {
	parameters map[string]string
	flags      Flags
}

// test reports whether a parameter's value leaves each volume data of its own.
type test func(value string, in input) bool

const pvNameToken = "${pv.metadata.name}"

func isEmpty(value string, _ input) bool { return value == "" }

func isFalse(value string, _ input) bool {
	on, err := strconv.ParseBool(value)
	return value == "" || err == nil && !on
}

func notSharePath(value string, _ input) bool { return !strings.EqualFold(value, "sharepath") }

// hasToken needs --extra-create-metadata, without which a token stays literal or becomes empty.
func hasToken(value, token string, in input) bool {
	return value == "" || in.flags.ExtraCreateMetadata && strings.Contains(value, token) && !strings.Contains(value, "..")
}

func hasPVName(value string, in input) bool { return hasToken(value, pvNameToken, in) }

// uniqueOrKept also passes a shared folder that deletion leaves alone.
func uniqueOrKept(value string, in input) bool {
	kept := false
	for key, onDelete := range in.parameters {
		if strings.EqualFold(key, "onDelete") {
			if kept = strings.EqualFold(onDelete, "retain"); !kept {
				break
			}
		}
	}
	return kept || hasPVName(value, in)
}

// uniqueOnEFS relies on the UUID that the driver appends unless it is told not to.
func uniqueOnEFS(value string, in input) bool {
	unique, err := strconv.ParseBool(in.parameters["ensureUniqueDirectory"])
	return unique || err != nil || hasToken(value, "${.PV.name}", in)
}

// uniqueOnAzureDisk allows for the name being cut at 80 characters. Another
// token before the PV's name can push that out.
func uniqueOnAzureDisk(value string, in input) bool {
	const limit, uidLength = 80, 36
	before, _, _ := strings.Cut(value, pvNameToken)
	return hasPVName(value, in) && !strings.Contains(before, "${") && (value == "" || len(before)+len(in.flags.VolumeNamePrefix)+1+uidLength <= limit)
}
