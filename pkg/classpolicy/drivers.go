package classpolicy

import (
	"regexp"
	"strconv"
	"strings"
)

// row records what was found in one driver's source code. A row with only a name says
// that the driver's volumes never share data.
type row struct {
	// name is the driver's. A * at either end stands for any text.
	name string
	// parameters are the keys that can lead to existing data, in the form that
	// shortKey returns. Each has the check that a safe value passes.
	parameters map[string]check
	// annotations are the claim's keys that lead to existing data, in the same form.
	annotations []string
	// always says why no class of the driver can be shown safe.
	always string
	// nameLimit is how much of a volume's name the backend is sure to keep.
	nameLimit int
	// createsDespite lists the gRPC codes that usually mean a refusal, but that this driver
	// can return after it has created a volume.
	createsDespite []string
	// replayDestroys means that a repeated CreateVolume can delete the volume that it finds.
	replayDestroys bool
	// createsAnother means that the call after an AlreadyExists makes a second volume.
	createsAnother bool
	// unknown is true for a driver that is not in the table.
	unknown bool
}

var drivers = []row{
	{name: "ebs.csi.aws.com", createsAnother: true},
	{name: "ebs.csi.eks.amazonaws.com", createsAnother: true},
	{name: "efs.csi.aws.com", parameters: map[string]check{"reuseaccesspoint": isFalse, "subpathpattern": uniqueOnEFS}, createsDespite: []string{"Unauthenticated"}},
	{name: "fsx.csi.aws.com", parameters: map[string]check{"s3importpath": isEmpty, "s3exportpath": isEmpty}},
	{name: "fsx.openzfs.csi.aws.com"},
	{name: "pd.csi.storage.gke.io", createsDespite: []string{"PermissionDenied", "ResourceExhausted", "InvalidArgument"}},
	{name: "filestore.csi.storage.gke.io", parameters: map[string]check{"share-pool": isEmpty}},
	{name: "disk.csi.azure.com", parameters: map[string]check{"diskname": uniqueOnAzureDisk}},
	{name: "file.csi.azure.com", parameters: map[string]check{"sharename": hasPVName}},
	{name: "blob.csi.azure.com", parameters: map[string]check{"containername": hasPVName}},
	{name: "diskplugin.csi.alibabacloud.com", parameters: map[string]check{"disk-id": isEmpty}, annotations: []string{"disk-id"}},
	{name: "nasplugin.csi.alibabacloud.com", parameters: map[string]check{"volumeas": notSharePath}},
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
	{name: "*cephfs.csi.ceph.com", parameters: map[string]check{"backingsnapshot": isFalse}},
	{name: "driver.longhorn.io"},
	{name: "topolvm.io"},
	{name: "topolvm.cybozu.com"},
	{name: "local.csi.openebs.io"},
	{name: "zfs.csi.openebs.io"},
	{name: "io.openebs.csi-mayastor"},
	{name: "linstor.csi.linbit.com", parameters: map[string]check{"usepvcname": isFalse}},
	{name: "csi.juicefs.com"},
	{name: "seaweedfs-csi-driver", parameters: map[string]check{"path": isEmpty}},
	{name: "nfs.csi.k8s.io", parameters: map[string]check{"subdir": uniqueOrKept}},
	{name: "smb.csi.k8s.io", parameters: map[string]check{"subdir": uniqueOrKept}},
	{name: "hostpath.csi.k8s.io"},
	{name: "csi.trident.netapp.io", annotations: []string{"importoriginalname"}},
	{
		name:        "pxd.portworx.com",
		parameters:  map[string]check{"pure_vol_name": isEmpty, "proxy_endpoint": isEmpty, "proxy_nfs_exportpath": isEmpty, "proxy_nfs_subpath": isEmpty},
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
	// A known driver can run under another name, and its claims' annotations then have the same effect.
	unknown := row{unknown: true}
	for _, r := range drivers {
		unknown.annotations = append(unknown.annotations, r.annotations...)
	}
	return unknown
}

// safeForAnyDriver matches the parameters that no driver uses to choose where data is stored.
// The provisioner secret is not among them, because it can name a bucket.
var safeForAnyDriver = regexp.MustCompile(`(?i)^(` +
	`type|iops|iopsPerGB|throughput|encrypted|encryption|replicas|numberOfReplicas|fsType|tags|tagSpecification_\d+|` +
	`csi\.storage\.k8s\.io/(fstype|(node|controller)-[a-z]+-secret-name(space)?))$`).MatchString

// input is what a check may read besides its own value.
type input struct {
	parameters map[string]string
	flags      Flags
}

// check reports whether a parameter's value keeps each volume's data separate.
type check func(value string, in input) bool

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

// uniqueOrKept also accepts a shared folder that DeleteVolume does not remove.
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

// uniqueOnAzureDisk allows for the name being truncated to 80 characters. Another
// token before the PV's name could push the name past that limit.
func uniqueOnAzureDisk(value string, in input) bool {
	const limit, uidLength = 80, 36
	before, _, _ := strings.Cut(value, pvNameToken)
	return hasPVName(value, in) && !strings.Contains(before, "${") && (value == "" || len(before)+len(in.flags.VolumeNamePrefix)+1+uidLength <= limit)
}
