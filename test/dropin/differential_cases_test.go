package dropin_test

import (
	"fmt"
	"slices"
	"strings"

	snapshotv1 "github.com/kubernetes-csi/external-snapshotter/client/v8/apis/volumesnapshot/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const (
	reserved = "csi.storage.k8s.io/"
	shortUID = 12
)

func setups() []setup {
	topology := sampledriver.Capabilities{Topology: true}
	modify := sampledriver.Capabilities{Modify: true}
	return []setup{
		{name: "defaults", prepare: basicCases},
		{name: "request flags", prepare: basicCases, capabilities: sampledriver.Capabilities{SingleNodeMultiWriter: true, Publish: true}, flags: []string{
			"--extra-create-metadata", "--default-fstype=ext4", "--controller-publish-readonly",
			"--volume-name-prefix=disk", fmt.Sprint("--volume-name-uuid-length=", shortUID),
		}},
		{name: "secrets", prepare: secretCases},
		{name: "sources", prepare: sourceCases(refused, refused), capabilities: copying},
		{name: "sources unguarded", prepare: sourceCases(provisioned, provisioned), capabilities: copying, flags: []string{crossNamespaceOn, "--prevent-volume-mode-conversion=false"}},
		{name: "topology", prepare: topologyCases(refused), capabilities: topology},
		{name: "strict topology", prepare: topologyCases(refused), capabilities: topology, flags: []string{"--strict-topology"}},
		{name: "no immediate topology", prepare: topologyCases(refused), capabilities: topology, flags: []string{"--immediate-topology=false"}},
		{name: "topology gate off", prepare: topologyCases(provisioned), capabilities: topology, flags: []string{"--feature-gates=Topology=false"}},
		{name: "two topology keys", prepare: rackCases, capabilities: topology},
		{name: "per node", prepare: perNodeCases, capabilities: topology, flags: []string{"--node-deployment", "--node-deployment-base-delay=10ms"}},
		{name: "attributes", prepare: attributeCases, capabilities: modify},
		{name: "in-tree cinder", prepare: inTreeCases("kubernetes.io/cinder"), driver: "cinder.csi.openstack.org"},
		{name: "in-tree portworx", prepare: inTreeCases("kubernetes.io/portworx-volume"), driver: "pxd.portworx.com"},
	}
}

// claimWith begins a claim of a class of its own, whose parameters are given as key, value, key, value.
func (w world) claimWith(name string, parameters ...string) harness.ClaimBuilder {
	class := w.Class(name)
	for pair := range slices.Chunk(parameters, 2) {
		class = class.Parameter(pair[0], pair[1])
	}
	return w.Claim(name, class.Create())
}

func basicCases(w world) []claimCase {
	plain := w.Class("plain").Create()
	mounted := w.Class("mounted").Parameter(reserved+"fstype", "xfs").MountOptions("noatime", "discard").Create()
	return []claimCase{
		{w.Claim("plain", plain), provisioned},
		{w.Claim("decimal-size", plain).Size("1500M"), provisioned},
		{w.Claim("fractional-size", plain).Size("1.5Gi"), provisioned},
		{w.Claim("one-byte", plain).Size("1"), provisioned},
		{w.Claim("with-limit", plain).With(func(c *corev1.PersistentVolumeClaim) {
			c.Spec.Resources.Limits = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("2Gi")}
		}), provisioned},
		{w.Claim("one-pod", plain).Modes(corev1.ReadWriteOncePod), provisioned},
		{w.Claim("read-only", plain).Modes(corev1.ReadOnlyMany), provisioned},
		{w.Claim("all-modes", plain).Modes(corev1.ReadWriteMany, corev1.ReadOnlyMany, corev1.ReadWriteOnce), provisioned},
		{w.Claim("mount-options", mounted), provisioned},
		{w.Claim("block", mounted).Block(), provisioned},
		{w.Claim("retained", w.Class("retained").Retain().Create()), provisioned},
		{w.Claim("class-by-annotation", plain).Annotate(corev1.BetaStorageClassAnnotation, mounted.Name), provisioned},
		{w.Claim("late-without-topology", w.Class("late").WaitForConsumer().Create()).On(w.Node("a").Create()), provisioned},
		{w.claimWith("parameters", "type", "ssd", "empty", "", "example.com/tag", "a=b, ü"), provisioned},
		{w.claimWith("legacy-fstype", "fsType", "btrfs"), provisioned},
		{w.claimWith("two-fstypes", "fstype", "xfs", reserved+"fstype", "xfs"), refused},
		{w.claimWith("reserved-parameter", reserved+"colour", "red"), refused},
		{w.Claim("selector", plain).With(func(c *corev1.PersistentVolumeClaim) {
			c.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"disk": "fast"}}
		}), refused},
		{w.Claim("populated", plain).With(populated), leftToPopulator},
	}
}

func secretCases(w world) []claimCase {
	for _, name := range []string{"backend", "by-claim-name"} {
		w.CreateSecret(name, map[string]string{"user": name, "password": "swordfish"})
	}
	secret := func(kind, name, namespace string) []string {
		return []string{reserved + kind + "secret-name", name, reserved + kind + "secret-namespace", namespace}
	}
	var everyKind []string
	for _, kind := range []string{"controller-publish-", "node-stage-", "node-publish-", "controller-expand-", "node-expand-", "controller-modify-"} {
		everyKind = append(everyKind, secret(kind, kind+"key", w.Namespace)...)
	}
	var legacy []string
	for _, stem := range []string{"csiProvisionerSecret", "csiControllerPublishSecret", "csiNodeStageSecret", "csiNodePublishSecret"} {
		legacy = append(legacy, stem+"Name", "backend", stem+"Namespace", w.Namespace)
	}
	return []claimCase{
		{w.claimWith("provisioner", secret("provisioner-", "backend", w.Namespace)...), provisioned},
		{w.claimWith("every-kind", everyKind...), provisioned},
		{w.claimWith("legacy-keys", legacy...), provisioned},
		{w.claimWith("default-and-override", slices.Concat(secret("", "backend", w.Namespace), secret("node-stage-", "stage", "other"))...), provisioned},
		{w.claimWith("by-claim-name", secret("provisioner-", "${pvc.name}", "${pvc.namespace}")...), provisioned},
		{w.claimWith("by-pv-name", secret("node-publish-", "key-${pv.name}", "${pv.name}")...), provisioned},
		{w.claimWith("by-annotation", secret("provisioner-", "${pvc.annotations['example.com/key']}", w.Namespace)...).Annotate("example.com/key", "backend"), provisioned},
		{w.claimWith("annotation-missing", secret("node-stage-", "${pvc.annotations['example.com/key']}", w.Namespace)...), refused},
		{w.claimWith("unknown-token", secret("node-stage-", "key", "${pvc.name}")...), refused},
		{w.claimWith("invalid-name", secret("node-stage-", "Not_A_Name", w.Namespace)...), refused},
		{w.claimWith("half-a-pair", reserved+"node-stage-secret-name", "key"), refused},
		{w.claimWith("both-spellings", slices.Concat(legacy, secret("provisioner-", "backend", w.Namespace))...), refused},
		{w.claimWith("secret-missing", secret("provisioner-", "absent", w.Namespace)...), refused},
	}
}

func sourceCases(crossNamespace, modeChange end) func(world) []claimCase {
	return func(w world) []claimCase {
		class, other := w.Class("standard").Create(), w.Class("other").Parameter("tier", "fast").Create()
		source, _ := w.Claim("source", class).Size("2Gi").Bind()
		block, _ := w.Claim("block-source", class).Block().Bind()
		snapshot, _ := w.CreateSnapshot("snapshot", source)
		convertible, content := w.CreateSnapshot("convertible", source)
		w.Update(content, func() { metav1.SetMetaDataAnnotation(&content.ObjectMeta, allowModeChange, "true") })
		unready, _ := w.CreateSnapshot("unready", source)
		w.UpdateStatus(unready, func() { unready.Status.ReadyToUse = new(false) })

		tenant, stranger := harness.New(w.t), harness.New(w.t)
		w.grant(tenant.Namespace, "", "PersistentVolumeClaim", source.Name)
		w.grant(tenant.Namespace, snapshotv1.GroupName, "VolumeSnapshot", "")
		return []claimCase{
			{w.Claim("clone", class).Size("2Gi").CloneOf(source), provisioned},
			{w.Claim("larger-clone-in-another-class", other).Size("3Gi").CloneOf(source), provisioned},
			{w.Claim("block-clone", class).Block().CloneOf(block), provisioned},
			{w.Claim("small-clone", class).CloneOf(source), refused},
			{w.Claim("clone-to-another-mode", class).CloneOf(block), refused},
			{w.Claim("restore", class).Size("2Gi").RestoreOf(snapshot), provisioned},
			{w.Claim("larger-restore-in-another-class", other).Size("3Gi").RestoreOf(snapshot), provisioned},
			{w.Claim("small-restore", class).RestoreOf(snapshot), refused},
			{w.Claim("unready-restore", class).Size("2Gi").RestoreOf(unready), refused},
			{w.Claim("restore-to-another-mode", class).Size("2Gi").Block().RestoreOf(snapshot), modeChange},
			{w.Claim("restore-to-an-allowed-mode", class).Size("2Gi").Block().RestoreOf(convertible), provisioned},
			{tenant.Claim("granted-clone", class).Size("2Gi").CloneOf(source), crossNamespace},
			{tenant.Claim("granted-restore", class).Size("2Gi").RestoreOf(snapshot), crossNamespace},
			{tenant.Claim("clone-outside-the-grant", class).Block().CloneOf(block), refused},
			{stranger.Claim("restore-with-no-grant", class).Size("2Gi").RestoreOf(snapshot), refused},
		}
	}
}

func topologyCases(outsideAllowed end) func(world) []claimCase {
	return func(w world) []claimCase {
		nodes := map[string]*corev1.Node{}
		for _, zone := range []string{"z10", "z9", "Z", "a"} {
			nodes[zone] = w.Node(strings.ToLower(zone)).Zone(zone).Create()
		}
		w.Node("second-in-a").Zone("a").Create()
		w.Node("no-driver").Zone("m").Unregistered().Create()
		immediate, late := w.Class("immediate").Create(), w.Class("late").WaitForConsumer().Create()
		allowed := w.Class("allowed").AllowedZones("z9", "q").AllowedZones("a", "z9").Create()
		lateAllowed := w.Class("late-allowed").WaitForConsumer().AllowedZones("z9", "q", "a").Create()
		cases := []claimCase{
			{w.Claim("late", late).On(nodes["z10"]), provisioned},
			{w.Claim("late-on-the-last", late).On(nodes["z9"]), provisioned},
			{w.Claim("late-allowed", lateAllowed).On(nodes["z9"]), provisioned},
			{w.Claim("late-outside-allowed", lateAllowed).On(nodes["Z"]), outsideAllowed},
			{w.Claim("immediate-with-a-node", immediate).On(nodes["a"]), provisioned},
			{w.Claim("allowed", allowed), provisioned},
			{w.Claim("allowed-db-7", allowed), provisioned},
		}
		for _, name := range []string{"data", "data-web-0", "data-web-1", "web-2", "data-web-007", "data-web-4294967295", "data-web-4294967296"} {
			cases = append(cases, claimCase{w.Claim(name, immediate), provisioned})
		}
		return cases
	}
}

// rackCases use two keys, of which neither is the driver's zone key, so that it reports both.
func rackCases(w world) []claimCase {
	rack, row := w.DriverName+"/rack", w.DriverName+"/row"
	var nodes []*corev1.Node
	for _, place := range []string{"2b", "1b", "2a", "1c"} {
		nodes = append(nodes, w.Node(place).Topology(rack, place[:1]).Topology(row, place[1:]).Create())
	}
	w.Node("half-labelled").Topology(rack, "3").Unregistered().Create()
	mixed := func(c *storagev1.StorageClass) {
		c.AllowedTopologies = []corev1.TopologySelectorTerm{
			{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: row, Values: []string{"b", "a"}}, {Key: rack, Values: []string{"2", "1"}}}},
			{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: row, Values: []string{"c"}}}},
		}
	}
	lateMixed := w.Class("late-mixed").WaitForConsumer().With(mixed).Create()
	return []claimCase{
		{w.Claim("immediate", w.Class("immediate").Create()), provisioned},
		{w.Claim("late", w.Class("late").WaitForConsumer().Create()).On(nodes[2]), provisioned},
		{w.Claim("mixed", w.Class("mixed").With(mixed).Create()), provisioned},
		{w.Claim("late-in-the-narrow-term", lateMixed).On(nodes[1]), provisioned},
		{w.Claim("late-in-the-wide-term", lateMixed).On(nodes[3]), provisioned},
	}
}

func perNodeCases(w world) []claimCase {
	w.Node("a").Zone("a").Create()
	own := w.Node("b").Zone("b").Create()
	return []claimCase{
		{w.Claim("late", w.Class("late").WaitForConsumer().Create()).On(own), provisioned},
		{w.Claim("late-allowed", w.Class("allowed").WaitForConsumer().AllowedZones("a", "b", "c").Create()).On(own), provisioned},
		{w.Claim("immediate", w.Class("immediate").Create()), provisioned},
	}
}

func attributeCases(w world) []claimCase {
	class := w.Class("standard").Parameter("type", "ssd").Create()
	foreign := &storagev1.VolumeAttributesClass{ObjectMeta: metav1.ObjectMeta{Name: w.Name("foreign")}, DriverName: unrelatedProvider, Parameters: map[string]string{"iops": "1"}}
	w.Create(foreign)
	return []claimCase{
		{w.Claim("fast", class).Attributes(w.CreateAttributesClass("fast", map[string]string{"iops": "9000", "type": "nvme"})), provisioned},
		{w.Claim("empty-name", class).Attributes(&storagev1.VolumeAttributesClass{}), provisioned},
		{w.Claim("foreign", class).Attributes(foreign), refused},
		{w.Claim("absent", class).Attributes(&storagev1.VolumeAttributesClass{ObjectMeta: metav1.ObjectMeta{Name: w.Name("absent")}}), refused},
	}
}

func inTreeCases(plugin string) func(world) []claimCase {
	return func(w world) []claimCase {
		inTree := w.Class("in-tree").Parameter("fstype", "xfs").Parameter("type", "ssd").MountOptions("noatime").
			With(func(c *storagev1.StorageClass) { c.Provisioner = plugin }).Create()
		return []claimCase{
			{w.Claim("in-tree", inTree), provisioned},
			{w.Claim("in-tree-block", inTree).Block(), provisioned},
			{w.Claim("native", w.Class("native").Create()), provisioned},
		}
	}
}
