package image_test

import (
	"errors"
	"io"
	"net"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/volume-ledger/volume-ledger/test/flagsets"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

const (
	exporterName = "volume-ledger-exporter"
	// socketPath is where a sidecar's pod has the folder of its driver's socket.
	socketPath = "/csi"
)

// chartPods renders the chart, and returns the pod template of each workload by its name.
func (w world) chartPods(helmArgs ...string) map[string]corev1.PodTemplateSpec {
	w.t.Helper()
	output, err := w.Cluster.Helm(w.t.Context(),
		append([]string{"template", harness.Release, "../../charts/volume-ledger", "--namespace", harness.SystemNamespace}, helmArgs...)...)
	w.Must(err)
	templates := map[string]corev1.PodTemplateSpec{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(output)); ; {
		var workload struct {
			Metadata metav1.ObjectMeta
			Spec     struct{ Template *corev1.PodTemplateSpec }
		}
		err := decoder.Decode(&workload)
		if errors.Is(err, io.EOF) {
			break
		}
		if w.Must(err); workload.Spec.Template != nil {
			templates[workload.Metadata.Name] = *workload.Spec.Template
		}
	}
	_, found := templates[exporterName]
	w.Want(found, "the chart has no workload named %s", exporterName)
	return templates
}

func (w world) exporterSpec() corev1.PodSpec {
	w.t.Helper()
	return w.chartPods("--set", "exporter.drivers={"+w.DriverName+"}")[exporterName].Spec
}

// sidecarSpec is the provisioner's part of a real driver's pod. It names no command, so the image's is run.
func (w world) sidecarSpec(driver string, moreArgs ...string) corev1.PodSpec {
	w.t.Helper()
	const port = "9809"
	set := flagsets.Of(driver)
	values := flagsets.Values{
		Socket: filepath.Join(socketPath, filepath.Base(w.Driver.Socket())), Listen: net.JoinHostPort(podIP, port), Namespace: harness.SystemNamespace,
	}
	container := corev1.Container{
		Args:         append(set.Args(values), moreArgs...),
		VolumeMounts: []corev1.VolumeMount{{Name: "socket", MountPath: socketPath}},
	}
	for _, entry := range set.Environ(values) {
		// Environ also has a stand-in for the account's namespace, which a pod does not need.
		if name, value, _ := strings.Cut(entry, "="); set.Env[name] != "" {
			container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
		}
	}
	if strings.Contains(set.Flags, "--http-endpoint") {
		container.LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{
			HTTPGet: &corev1.HTTPGetAction{Path: "/healthz/leader-election", Port: intstr.Parse(port)},
		}}
	}
	return corev1.PodSpec{
		ServiceAccountName: harness.SidecarAccount,
		Containers:         []corev1.Container{container},
		Volumes: []corev1.Volume{{Name: "socket", VolumeSource: corev1.VolumeSource{
			HostPath: &corev1.HostPathVolumeSource{Path: filepath.Dir(w.Driver.Socket())},
		}}},
	}
}
