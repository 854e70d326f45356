package options

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/version"
)

// run parses a line as a shell would: leading NAME=value words are the environment.
func run(line string, out io.Writer, namespaceFile string) (*Options, error) {
	args, env := strings.Fields(line), map[string]string{}
	for len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		name, value, _ := strings.Cut(args[0], "=")
		env[name], args = value, args[1:]
	}
	return parse(args, func(name string) string { return env[name] }, out, namespaceFile)
}

func defaults() *Options {
	return &Options{
		CSIAddress: "/run/csi/socket", KubeAPI: RateLimit{100, 200}, IntentAPI: RateLimit{300, 600},
		Timeout: 10 * time.Second, Workers: 100, RetryStart: time.Second, RetryMax: 5 * time.Minute,
		VolumeNamePrefix: "pvc", VolumeNameUUIDLength: -1, ImmediateTopology: true, PreventVolumeModeConversion: true,
		CloningProtectionThreads: 1, SnapshotSweepInterval: 5 * time.Minute,
		Capacity: Capacity{Threads: 1, PollInterval: time.Minute, OwnerRefLevel: 1, API: RateLimit{1, 5}},
		Node:     Node{ImmediateBinding: true, BaseDelay: 20 * time.Second, MaxDelay: time.Minute},
		Election: Election{Namespace: "default", LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 5 * time.Second},
		HTTP:     HTTP{MetricsPath: "/metrics"},
		Gates:    Gates{Topology: true},
		Orphan:   Orphan{GracePeriod: time.Minute, ResolveTimeout: 6 * time.Hour, Policy: v1alpha1.OrphanPolicyDelete, MaxPerNamespace: 50},
		Audit:    Audit{MaxUntracked: 1000},
	}
}

func TestAccepted(t *testing.T) {
	same := func(*Options) {}
	for _, test := range []struct {
		line string
		want func(*Options)
		// warns has a word from each warning.
		warns string
	}{
		{line: "", want: same},
		{line: "--csi-address unix:///csi/csi.sock", want: func(o *Options) { o.CSIAddress = "/csi/csi.sock" }},
		{line: "--kubeconfig=/a --master=https://api.invalid", want: func(o *Options) { o.Kubeconfig, o.Master = "/a", "https://api.invalid" }},
		{line: "KUBECONFIG=/b --kubeconfig=/a", want: func(o *Options) { o.Kubeconfig = "/b" }, warns: "KUBECONFIG"},
		{line: "--kube-api-qps=2.5 --kube-api-burst=10", want: func(o *Options) { o.KubeAPI, o.IntentAPI = RateLimit{2.5, 10}, RateLimit{7.5, 30} }},
		{line: "--intent-api-qps=7", want: func(o *Options) { o.IntentAPI.QPS = 7 }},
		{line: "--intent-api-burst=7", want: func(o *Options) { o.IntentAPI.Burst = 7 }},
		{line: "--kube-api-qps=-1", want: func(o *Options) { o.KubeAPI, o.IntentAPI = RateLimit{1e6, 1e6}, RateLimit{1e6, 1e6} }},
		{line: "--timeout=1m --worker-threads=2 --cloning-protection-threads=3 --snapshot-orphan-sweep-interval=0", want: func(o *Options) {
			o.Timeout, o.Workers, o.CloningProtectionThreads, o.SnapshotSweepInterval = time.Minute, 2, 3, 0
		}},
		{line: "--retry-interval-start=2m --retry-interval-max=1m", warns: "--retry-interval-start", want: func(o *Options) {
			o.RetryStart, o.RetryMax = time.Minute, time.Minute
		}},
		{line: "--volume-name-prefix=k8s.a --volume-name-uuid-length=32 --default-fstype=xfs", want: func(o *Options) {
			o.VolumeNamePrefix, o.VolumeNameUUIDLength, o.DefaultFSType = "k8s.a", 32, "xfs"
		}},
		{line: "--extra-create-metadata --immediate-topology=false", want: func(o *Options) { o.ExtraCreateMetadata, o.ImmediateTopology = true, false }},
		{line: "--controller-publish-readonly --prevent-volume-mode-conversion=false", want: func(o *Options) {
			o.ControllerPublishReadOnly, o.PreventVolumeModeConversion = true, false
		}},
		{line: "--strict-topology false --automaxprocs", want: func(o *Options) { o.StrictTopology = true }, warns: `"false"`},
		{line: "--orphan-grace-period=0 --orphan-resolve-timeout=1h --orphan-policy=Hold --audit-interval=2h --audit-max-untracked=5", want: func(o *Options) {
			o.Orphan, o.Audit = Orphan{0, time.Hour, v1alpha1.OrphanPolicyHold, 50}, Audit{2 * time.Hour, 5}
		}},
		{
			line: "NAMESPACE=ns POD_NAME=pod --enable-capacity --capacity-threads=2 --capacity-poll-interval=1s --capacity-for-immediate-binding " +
				"--capacity-ownerref-level=0 --kube-api-capacity-qps=3 --kube-api-capacity-burst=4",
			want: func(o *Options) { o.Capacity = Capacity{true, 2, time.Second, true, 0, RateLimit{3, 4}, "ns", "pod"} },
		},
		{line: "NAMESPACE=ns --enable-capacity --capacity-ownerref-level=-1", want: func(o *Options) {
			o.Capacity.Enabled, o.Capacity.Namespace, o.Capacity.OwnerRefLevel = true, "ns", -1
		}},
		{
			line: "NODE_NAME=n --node-deployment --node-deployment-immediate-binding=false --node-deployment-base-delay=0 --node-deployment-max-delay=1s",
			want: func(o *Options) { o.Node = Node{true, "n", false, 0, time.Second} },
		},
		{line: "NODE_NAME=n --node-deployment --node-deployment-max-delay=1s", warns: "--node-deployment-base-delay", want: func(o *Options) {
			o.Node = Node{true, "n", true, time.Second, time.Second}
		}},
		{
			line: "--leader-election --leader-election-lease-duration=3m --leader-election-renew-deadline=2m --leader-election-retry-period=1m " +
				"--leader-election-labels=a.io/b:c,d: --leader-election-labels=e:f",
			want: func(o *Options) {
				o.Election = Election{true, "default", 3 * time.Minute, 2 * time.Minute, time.Minute, map[string]string{"a.io/b": "c", "d": "", "e": "f"}}
			},
		},
		{line: "--http-endpoint=:80 --metrics-path=/m --enable-pprof", want: func(o *Options) { o.HTTP = HTTP{":80", "/m", true} }},
		{line: "--metrics-address=[::1]:0", want: func(o *Options) { o.HTTP.Endpoint = "[::1]:0" }, warns: "deprecated"},
		{line: "--enable-pprof", want: func(o *Options) { o.HTTP.Pprof = true }, warns: "--http-endpoint"},
		{line: "--feature-gates=Topology=false,VolumeAttributesClass=true --feature-gates=VolumeAttributesClass=false", want: func(o *Options) {
			o.Gates = Gates{VolumeAttributesClass: new(false)}
		}},
		{line: "--feature-gates=ReleaseLeaderElectionOnExit=false,AllAlpha=true", want: func(o *Options) { o.Gates.CrossNamespaceVolumeDataSource = true }},
		{line: "--feature-gates=CrossNamespaceVolumeDataSource=false,AllAlpha=true", want: func(o *Options) { o.Gates.ReleaseLeaderElectionOnExit = true }},
		{line: "--feature-gates=WatchList=true,HonorPVReclaimPolicy=false,AllBeta=false", want: same, warns: "AllBeta HonorPVReclaimPolicy WatchList"},
		{line: "--logtostderr --log_dir /logs --skip-headers=true", want: same, warns: "--log_dir --logtostderr --skip-headers"},
		{line: "--log-json-split-stream=false --log-text-info-buffer-size=0 --vmodule=a=1 --log-flush-frequency=1s", want: same},
	} {
		t.Run(test.line, func(t *testing.T) {
			got, err := run(test.line, io.Discard, "")
			if err != nil {
				t.Fatal(err)
			}
			want := defaults()
			test.want(want)
			if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Options{}, "logging", "Warnings")); diff != "" {
				t.Error(diff)
			}
			words := strings.Fields(test.warns)
			if len(words) != len(got.Warnings) {
				t.Fatalf("warnings are %q, want them about %q", got.Warnings, words)
			}
			for i, word := range words {
				if !strings.Contains(got.Warnings[i], word) {
					t.Errorf("warning %q does not name %s", got.Warnings[i], word)
				}
			}
		})
	}
}

// The last flag of each line is the bad one.
func TestRefused(t *testing.T) {
	const capacity, node, election = "NAMESPACE=ns POD_NAME=pod --enable-capacity ", "NODE_NAME=n --node-deployment ", "--leader-election "
	for code, lines := range map[int][]string{
		2: {"--no-such-flag", "--timeout", "--timeout=10", "--worker-threads=many", "--leader-election=yes", "--feature-gates=Topology", "-csi-address=/x"},
		1: {
			"--csi-address=", "--csi-address=csi.sock", "--csi-address=tcp://driver.invalid:1", "--csi-address=unix://csi/csi.sock",
			"--kube-api-qps=0", "--kube-api-qps=NaN", "--kube-api-burst=0", "--intent-api-burst=-1",
			"--timeout=0", "--worker-threads=0", "--cloning-protection-threads=0", "--retry-interval-start=0", "--retry-interval-max=-1s",
			"--snapshot-orphan-sweep-interval=-1s",
			"--volume-name-prefix=", "--volume-name-prefix=PVC", "--volume-name-prefix=a.", "--volume-name-prefix=" + strings.Repeat("a", 92),
			"--volume-name-uuid-length=0", "--volume-name-uuid-length=33", "--volume-name-uuid-length=-2",
			"--orphan-grace-period=-1s", "--orphan-resolve-timeout=0", "--orphan-policy=hold", "--audit-interval=-1s", "--audit-max-untracked=0",
			"POD_NAME=pod --enable-capacity", "NAMESPACE=ns --enable-capacity", capacity + "--capacity-threads=0",
			capacity + "--capacity-poll-interval=0", capacity + "--capacity-ownerref-level=-2", capacity + "--kube-api-capacity-qps=0",
			"--node-deployment", node + "--node-deployment-base-delay=-1s", node + "--node-deployment-max-delay=-1s",
			election + "--leader-election-namespace=$(NS)", election + "--leader-election-lease-duration=10s",
			election + "--leader-election-renew-deadline=6s", election + "--leader-election-retry-period=0",
			election + "--leader-election-labels=a=b", election + "--leader-election-labels=a:b:c",
			"--http-endpoint=8080", "--metrics-address=:70000", "--http-endpoint=:1 --metrics-address=:2",
			"--http-endpoint=:1 --metrics-path=metrics", "--http-endpoint=:1 --metrics-path=/{", "--http-endpoint=:1 --metrics-path=/debug/pprof/",
			"--feature-gates=Topolgy=true", "--logging-format=yaml", "--logging-format=json --vmodule=a=1", "--log-flush-frequency=0",
			"--log-text-split-stream", "--log-json-info-buffer-size=1Ki",
		},
	} {
		for _, line := range lines {
			words := strings.Fields(line)
			flag, _, _ := strings.Cut(words[len(words)-1], "=")
			var exit *ExitError
			if _, err := run(line, io.Discard, ""); !errors.As(err, &exit) || exit.Code != code {
				t.Errorf("%s: got %#v, want exit code %d", line, err, code)
			} else if message := exit.Error(); !strings.Contains(message, flag) || strings.Contains(message, "\n") {
				t.Errorf("%s: want one message that names %s, got %q", line, flag, message)
			}
		}
	}
}

func TestAllProblemsAreNamedAtOnce(t *testing.T) {
	_, err := run("--timeout=0 --orphan-policy=Keep", io.Discard, "")
	want := `--timeout cannot be "0s": give a value above 0, such as the default, 10s` + "\n" +
		`--orphan-policy cannot be "Keep": give Delete or Hold`
	if err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestLeaseNamespace(t *testing.T) {
	file := filepath.Join(t.TempDir(), "namespace")
	if err := os.WriteFile(file, []byte("account\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"POD_NAMESPACE=pod --leader-election-namespace=flag": "flag",
		"POD_NAMESPACE=pod":  "pod",
		"NAMESPACE=capacity": "account",
	} {
		if o, err := run(line, io.Discard, file); err != nil || o.Election.Namespace != want {
			t.Errorf("%s: got %+v, %v; want namespace %s", line, o, err, want)
		}
	}
}

func TestHelpAndVersion(t *testing.T) {
	for line, want := range map[string]string{
		"--version --timeout=0": os.Args[0] + " " + version.String() + "\n",
		"--help":                "--orphan-grace-period",
		"-h":                    "POD_NAMESPACE",
	} {
		var (
			out  strings.Builder
			exit *ExitError
		)
		if _, err := run(line, &out, ""); !errors.As(err, &exit) || exit.Code != 0 || !strings.Contains(out.String(), want) {
			t.Errorf("%s: got %v and %q", line, err, out.String())
		}
	}
}

func TestDocumentedDefaultsAreTheDefaults(t *testing.T) {
	var line strings.Builder
	newCommandLine().flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			// pflag writes an empty list as [].
			line.WriteString(" --" + flag.Name + "=" + strings.Trim(flag.DefValue, "[]"))
		}
	})
	for _, gate := range regexp.MustCompile(`(?m)^  (\w+) \(default (\w+)\)$`).FindAllStringSubmatch(Help(), -1) {
		line.WriteString(" --feature-gates=" + gate[1] + "=" + gate[2])
	}
	got, err := run(line.String(), io.Discard, "")
	if err != nil {
		t.Fatal(err)
	}
	want := defaults()
	want.Gates.VolumeAttributesClass = new(true)
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Options{})); diff != "" {
		t.Error(diff)
	}
}
