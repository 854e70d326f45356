package inventory

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

var ebs = backend{
	name:    "AWS EBS",
	drivers: []string{"ebs.csi.aws.com", "ebs.csi.eks.amazonaws.com"},
	command: "aws ec2 describe-volumes --region REGION --output json", placeholder: "REGION", scope: ebsRegionOf,

	signature: []string{"VolumeId", "VolumeType"},
	required:  []string{"VolumeId", "Size", "State", "CreateTime"},
	omitted:   "Tags", incidental: []string{"MultiAttachEnabled"},
	read: readEBS,

	typeParameters: []string{"type"},
}

// ebsClusterTags have a cluster's name as their value. That of ebs.csi.aws.com/cluster is only "true".
var ebsClusterTags = []string{"KubernetesCluster", "ebs.csi.aws.com/cluster-name", "eks:eks-cluster-name"}

func readEBS(o object) (*disk, error) {
	var v struct {
		ID                                  string `json:"VolumeId"`
		VolumeType, AvailabilityZone, State string
		Size                                size
		CreateTime                          time.Time
		Tags                                []struct{ Key, Value string }
		Attachments                         []struct{ State, Device string }
	}
	if err := o.decode(&v); err != nil || v.State == "deleting" || v.State == "deleted" {
		return nil, err
	}
	d := &disk{id: v.ID, bytes: v.Size.gibibytes(), diskType: v.VolumeType, created: v.CreateTime, creating: v.State == "creating"}
	d.location, d.region = v.AvailabilityZone, awsRegion.FindString(v.AvailabilityZone)
	attached := !slices.Contains([]string{"available", "creating", "error"}, v.State)
	for _, attachment := range v.Attachments {
		attached = attached || attachment.State != "detached"
		if attachment.Device == "/dev/xvda" || attachment.Device == "/dev/sda1" {
			d.purpose = bootDisk
		}
	}
	d.attached = &attached

	tags := make(map[string]string, len(v.Tags))
	for _, tag := range v.Tags {
		tags[tag.Key] = tag.Value
		// The disks of nodes have these tags too, so they do not show that the disk was made for a claim.
		if cluster, found := strings.CutPrefix(tag.Key, "kubernetes.io/cluster/"); found {
			d.clusters = append(d.clusters, cluster)
		} else if slices.Contains(ebsClusterTags, tag.Key) {
			d.clusters = append(d.clusters, tag.Value)
		}
	}
	d.origin = originIn("", tags, createdFor)
	d.pvName = cmp.Or(d.pvName, tags["CSIVolumeName"])
	d.madeForClaim = d.madeForClaim || d.pvName != ""
	return d, nil
}

// awsRegion finds the region at the start of a zone's name.
var awsRegion = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+`)

func ebsRegionOf(pv *corev1.PersistentVolume, _ string) string {
	if affinity := pv.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		for _, term := range affinity.Required.NodeSelectorTerms {
			for _, requirement := range term.MatchExpressions {
				if strings.HasSuffix(requirement.Key, "/zone") && len(requirement.Values) > 0 {
					return awsRegion.FindString(requirement.Values[0])
				}
			}
		}
	}
	return ""
}

// autoModeFlag returns the flag that EC2 needs to list the volumes of EKS Auto Mode. It is added only for that
// driver, because older AWS CLIs reject it.
func autoModeFlag(driver string) string {
	if driver == "ebs.csi.eks.amazonaws.com" {
		return " --include-managed-resources"
	}
	return ""
}
