package flagsets

// All returns the sets, as read from each driver's chart or manifest with its
// default values: Ceph's and OpenEBS's in 2024, the others' in 2026.
func All() []Set {
	return []Set{
		{
			Driver: "aws-ebs",
			Flags: `--timeout=60s --csi-address={socket} --v=2 --feature-gates=Topology=true --extra-create-metadata
				--leader-election=true --default-fstype=ext4 --kube-api-qps=20 --kube-api-burst=100 --worker-threads=100
				--retry-interval-max=30m`,
			Env: map[string]string{"ADDRESS": "{socket}", "ENABLE_VAC_FALLBACK": "true"},
		},
		{
			Driver: "aws-efs",
			Flags: `--csi-address={socket} --v=2 --feature-gates=Topology=true --extra-create-metadata --leader-election
				--leader-election-renew-deadline=10s --leader-election-lease-duration=15s --worker-threads=100
				--timeout=15s`,
			Env: map[string]string{"ADDRESS": "{socket}"},
		},
		{
			Driver: "gce-pd",
			Flags: `--v=5 --csi-address={socket} --feature-gates=Topology=true --http-endpoint={listen}
				--leader-election-namespace={namespace} --timeout=250s --extra-create-metadata --leader-election
				--default-fstype=ext4 --controller-publish-readonly=true`,
			Env: map[string]string{"PDCSI_NAMESPACE": "{namespace}"},
		},
		{
			Driver: "azuredisk",
			Flags: `--feature-gates=Topology=true,VolumeAttributesClass=true --csi-address={socket} --v=2 --timeout=30s
				--leader-election --leader-election-namespace={namespace} --worker-threads=100
				--extra-create-metadata=true --strict-topology=true --kube-api-qps=50 --kube-api-burst=100
				--retry-interval-max=30m`,
			Env: map[string]string{"ADDRESS": "{socket}"},
		},
		{
			Driver: "ceph-csi-rbd",
			Flags: `--csi-address=unix://{socket} --v=1 --timeout=60s --leader-election=true --retry-interval-start=500ms
				--default-fstype=ext4 --extra-create-metadata=true --feature-gates=HonorPVReclaimPolicy=true
				--prevent-volume-mode-conversion=true --immediate-topology=false`,
			Env: map[string]string{"ADDRESS": "unix://{socket}"},
		},
		{
			Driver: "longhorn",
			Flags: `--v=2 --csi-address={socket} --timeout=1m50s --leader-election --leader-election-namespace={namespace}
				--default-fstype=ext4 --enable-capacity --capacity-ownerref-level=2 --immediate-topology=false
				--kube-api-qps=50 --kube-api-burst=100 --http-endpoint={listen}`,
			Env: map[string]string{"ADDRESS": "{socket}", "POD_NAMESPACE": "{namespace}", "NAMESPACE": "{namespace}", "POD_NAME": "{pod}"},
		},
		{
			Driver: "vsphere",
			Flags: `--v=4 --timeout=300s --csi-address={socket} --kube-api-qps=100 --kube-api-burst=100 --leader-election
				--leader-election-lease-duration=120s --leader-election-renew-deadline=60s
				--leader-election-retry-period=30s --default-fstype=ext4`,
			Env: map[string]string{"ADDRESS": "{socket}"},
		},
		{
			Driver: "cinder",
			Flags: `-v=2 --csi-address={socket} --timeout=3m --leader-election=true --default-fstype=ext4
				--feature-gates=Topology=true --extra-create-metadata`,
			Env: map[string]string{"ADDRESS": "{socket}"},
		},
		{
			Driver: "csi-driver-nfs",
			Flags: `-v=2 --csi-address={socket} --leader-election --leader-election-namespace={namespace}
				--extra-create-metadata=true --feature-gates=VolumeAttributesClass=false --timeout=1200s
				--retry-interval-max=30m`,
			Env: map[string]string{"ADDRESS": "{socket}"},
		},
		{
			Driver: "hcloud",
			// The chart gives no --csi-address; a test cannot use the default one.
			Flags: `--feature-gates=Topology=true --default-fstype=ext4 --extra-create-metadata --strict-topology
				--csi-address={socket}`,
		},
		{
			Driver: "topolvm",
			Flags: `--csi-address={socket} --feature-gates=Topology=true --leader-election
				--leader-election-namespace={namespace} --http-endpoint={listen} --enable-capacity
				--capacity-ownerref-level=2`,
			Env: map[string]string{"NAMESPACE": "{namespace}", "POD_NAME": "{pod}"},
		},
		{
			Driver: "openebs-lvm-localpv",
			Flags: `--csi-address={socket} --v=5 --feature-gates=Topology=true --strict-topology --enable-capacity=true
				--capacity-ownerref-level=2 --extra-create-metadata=true --default-fstype=ext4`,
			Env: map[string]string{"ADDRESS": "{socket}", "NAMESPACE": "{namespace}", "POD_NAME": "{pod}"},
		},
		{
			Driver: "hostpath",
			Flags:  `-v=5 --csi-address={socket} --feature-gates=Topology=true`,
		},
		{
			Driver: "hostpath-distributed",
			Flags: `-v=5 --csi-address={socket} --feature-gates=Topology=true --enable-capacity --capacity-ownerref-level=0
				--node-deployment=true --strict-topology=true --immediate-topology=false --worker-threads=5`,
			Env: map[string]string{"NODE_NAME": "{node}", "NAMESPACE": "{namespace}", "POD_NAME": "{pod}"},
		},
		{
			Driver: "trident",
			Flags: `--v=2 --csi-address={socket} --worker-threads=25 --timeout=600s --retry-interval-start=10s
				--retry-interval-max=300s --kube-api-qps=25.0 --kube-api-burst=50`,
			Env: map[string]string{"ADDRESS": "{socket}"},
		},
		{
			Driver: "democratic-csi",
			Flags: `--v=5 --leader-election --leader-election-namespace={namespace} --timeout=90s --worker-threads=10
				--extra-create-metadata --csi-address={socket}`,
			Env: map[string]string{"NODE_NAME": "{node}", "NAMESPACE": "{namespace}", "POD_NAME": "{pod}"},
		},
	}
}
