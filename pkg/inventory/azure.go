package inventory

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/csi-translation-lib/plugins"
)

var azure = backend{
	name:    "Azure Disk",
	drivers: []string{plugins.AzureDiskDriverName},
	command: "az disk list --resource-group GROUP --output json", placeholder: "GROUP",
	scope: func(_ *corev1.PersistentVolume, handle string) string { return azureGroup(handle) },

	signature: []string{"diskState", "diskSizeGB", "diskSizeGb"},
	required:  []string{"id", "diskState", "timeCreated"},
	read:      readAzure,

	typeParameters: []string{"skuname", "storageaccounttype"},
	billedBytes:    azureTierBytes,
}

func readAzure(o object) (*disk, error) {
	var v struct {
		ID     string `json:"id"`
		Bytes  size   `json:"diskSizeBytes"`
		GiB    size   `json:"diskSizeGB"`
		OldGiB size   `json:"diskSizeGb"`
		SKU    struct {
			Name string `json:"name"`
		} `json:"sku"`
		Location  string            `json:"location"`
		State     string            `json:"diskState"`
		ManagedBy string            `json:"managedBy"`
		OSType    string            `json:"osType"`
		Tags      map[string]string `json:"tags"`
		Created   time.Time         `json:"timeCreated"`
		LastOwned time.Time         `json:"LastOwnershipUpdateTime"`
	}
	if err := o.decode(&v); err != nil {
		return nil, err
	}
	// A snapshot has the same fields as a disk, and may have the same tags.
	if !strings.EqualFold(path.Base(path.Dir(v.ID)), "disks") {
		return nil, fmt.Errorf("the id %.300q is not that of a disk", v.ID)
	}
	d := &disk{
		id: v.ID, bytes: cmp.Or(int64(v.Bytes), v.GiB.gibibytes(), v.OldGiB.gibibytes()), diskType: v.SKU.Name, location: v.Location, created: v.Created,
		// Any other state counts as attached. The disk of a stopped machine, for example, is Reserved.
		attached: new(v.State != "Unattached" || v.ManagedBy != ""), detachedAt: v.LastOwned,
		origin: originIn(path.Base(v.ID), v.Tags, "kubernetes.io-created-for-"),
	}
	d.madeForClaim = d.madeForClaim || cmp.Or(v.Tags["k8s-azure-created-by"], v.Tags["created-by"]) == "kubernetes-azure-dd"
	if v.OSType != "" {
		d.purpose = bootDisk
	}
	// No tag names the cluster, but AKS creates a resource group with this prefix for each cluster.
	if group := azureGroup(v.ID); strings.HasPrefix(group, "mc_") {
		d.clusters = []string{group}
	}
	return d, nil
}

func azureGroup(id string) string { return strings.ToLower(segmentAfter(id, "resourceGroups")) }

// azureTierBytes rounds up to the size of a tier. Each is twice the one before.
func azureTierBytes(v *Volume) int64 {
	tier := int64(4 * gibibyte)
	switch family, _, _ := strings.Cut(strings.ToLower(v.Type), "_"); family {
	case "premium", "standardssd":
	case "standard":
		tier = 32 * gibibyte
	default:
		return v.Bytes
	}
	for tier < v.Bytes {
		tier = addBytes(tier, tier)
	}
	return tier
}
