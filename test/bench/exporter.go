package main

import (
	"net/http"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/process"
)

const scrapes = 10

// resourceUse is what a run of a program has cost.
type resourceUse struct {
	peakMiB float64
	cpu     time.Duration
}

// exporterPod is as the installed chart has it.
func (r *run) exporterPod() corev1.PodSpec {
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "volume-ledger-exporter"}}
	r.Refresh(deployment)
	return deployment.Spec.Template.Spec
}

// environment resolves a container's variables as the kubelet would.
func (b bench) environment(container corev1.Container) (env []string) {
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil {
			if from.ResourceFieldRef == nil || from.ResourceFieldRef.Resource != "limits.memory" {
				b.t.Fatalf("the chart takes %s from something other than the memory limit; teach the benchmark to resolve it", variable.Name)
			}
			limit, divisor := container.Resources.Limits.Memory().Value(), max(1, from.ResourceFieldRef.Divisor.Value())
			variable.Value = strconv.FormatInt((limit+divisor-1)/divisor, 10)
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	return env
}

// runExporter measures a start and some scrapes, with the chart's account and environment.
func (r *run) runExporter() resourceUse {
	ctx, pod := r.t.Context(), r.exporterPod()
	path := harness.Program(r.t, "ledger-exporter")
	kubeconfig, err := r.Cluster.ServiceAccountKubeconfig(ctx, harness.SystemNamespace, pod.ServiceAccountName)
	r.Must(err)
	address, err := process.FreeAddress()
	r.Must(err)
	exporter := r.StartProcess(process.Spec{
		Path: path, Args: []string{"--kubeconfig", kubeconfig, "--http-endpoint", address}, Env: r.environment(pod.Containers[0]),
	})

	r.until("the exporter is ready", slowPoll, func() bool {
		if exporter.State() != nil {
			r.t.Fatalf("the exporter ended: %s", exporter.State())
		}
		_, err := process.Get(ctx, http.DefaultClient, "http://"+address+"/readyz")
		return err == nil
	})
	for range scrapes {
		_, err := process.Get(ctx, http.DefaultClient, "http://"+address+"/metrics")
		r.Must(err)
	}
	peak := r.peakMiB(exporter)
	exporter.Kill()
	return resourceUse{peak, spent(exporter.State())}
}
