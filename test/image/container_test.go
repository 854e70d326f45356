package image_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// container is what a kubelet and a runtime make of a pod's spec and an image.
type container struct {
	argv, env []string
	user      syscall.Credential
	// folders gives the machine's folder for each path in the container.
	folders map[string]string
}

// containerOf refuses a spec that needs more than it can do, so that no test passes under other conditions than a pod's.
func containerOf(spec corev1.PodSpec, config imageConfig) (container, error) {
	if len(spec.Containers) != 1 || len(spec.InitContainers)+len(spec.Containers[0].EnvFrom) > 0 || config.User != "" {
		return container{}, errors.New("only one container can be run, with no envFrom and no USER in its image")
	}
	if !ptr.Deref(spec.AutomountServiceAccountToken, true) {
		return container{}, errors.New("the pod would get no token")
	}
	given := spec.Containers[0]
	c := container{
		env:     slices.Concat(config.Env, []string{"KUBERNETES_SERVICE_HOST=" + serviceHost, "KUBERNETES_SERVICE_PORT=" + servicePort}),
		folders: map[string]string{"/proc": "/proc"},
	}
	switch {
	case len(given.Command) > 0:
		c.argv = slices.Concat(given.Command, given.Args)
	case len(given.Args) > 0:
		c.argv = slices.Concat(config.Entrypoint, given.Args)
	default:
		c.argv = slices.Concat(config.Entrypoint, config.Cmd)
	}
	for _, variable := range given.Env {
		if variable.ValueFrom != nil {
			return container{}, fmt.Errorf("the variable %s has no plain value", variable.Name)
		}
		c.env = append(c.env, variable.Name+"="+variable.Value)
	}
	for _, mount := range given.VolumeMounts {
		at := slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.HostPath != nil })
		if at < 0 {
			return container{}, fmt.Errorf("the volume %s is no hostPath", mount.Name)
		}
		c.folders[mount.MountPath] = spec.Volumes[at].HostPath.Path
	}

	own, shared := ptr.Deref(given.SecurityContext, corev1.SecurityContext{}), ptr.Deref(spec.SecurityContext, corev1.PodSecurityContext{})
	c.user.Uid = uint32(ptr.Deref(cmp.Or(own.RunAsUser, shared.RunAsUser), 0))
	c.user.Gid = uint32(ptr.Deref(cmp.Or(own.RunAsGroup, shared.RunAsGroup), 0))
	if c.user.Uid == 0 && ptr.Deref(cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot), false) {
		return container{}, errors.New("the pod says runAsNonRoot, and would run as root")
	}
	return c, nil
}

// portOf resolves a probe's port, which may be the name of one of the container's.
func portOf(c corev1.Container, port intstr.IntOrString) string {
	for _, declared := range c.Ports {
		if declared.Name == port.String() {
			return strconv.Itoa(int(declared.ContainerPort))
		}
	}
	return port.String()
}
