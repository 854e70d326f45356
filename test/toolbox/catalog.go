package toolbox

import (
	"fmt"
	"runtime"
	"strings"
)

// The pinned versions. Those of etcd and the tools built from source are in test/tools/go.mod.
const (
	kubernetesVersion = "1.34.3"
	helmVersion       = "4.2.0"
	helmDocsVersion   = "1.14.2"
	lintVersion       = "2.12.2"
	prometheusVersion = "2.42.0"
)

// tool is a program and the places it can come from.
// An empty field means that the tool is not available there.
type tool struct {
	// goPackage is built from test/tools. Such a tool has no other source.
	goPackage string

	version string
	// versionArgs make the program print its version.
	versionArgs []string
	// laterIsFine accepts any later release on PATH, and not only the pinned minor one.
	laterIsFine bool

	condaPackage  string
	debianPackage string
	release       release
}

// release is a download from a project's own site.
type release struct {
	url string
	// checksums is the SHA-256 file that the project publishes beside the download.
	checksums string
	// member is the program's path inside a .tar.gz. It is empty for a bare binary.
	member string
}

var catalog = map[string]tool{
	"etcd":           {goPackage: "go.etcd.io/etcd/server/v3"},
	"client-gen":     {goPackage: "k8s.io/code-generator/cmd/client-gen"},
	"deepcopy-gen":   {goPackage: "k8s.io/code-generator/cmd/deepcopy-gen"},
	"informer-gen":   {goPackage: "k8s.io/code-generator/cmd/informer-gen"},
	"lister-gen":     {goPackage: "k8s.io/code-generator/cmd/lister-gen"},
	"controller-gen": {goPackage: "sigs.k8s.io/controller-tools/cmd/controller-gen"},
	"crd-ref-docs":   {goPackage: "github.com/elastic/crd-ref-docs"},

	"kube-apiserver":          kubernetesTool("kube-apiserver", "kubernetes-server", "--version"),
	"kube-controller-manager": kubernetesTool("kube-controller-manager", "kubernetes-server", "--version"),
	"kube-scheduler":          kubernetesTool("kube-scheduler", "kubernetes-server", "--version"),
	"kubectl":                 kubernetesTool("kubectl", "kubernetes-client", "version", "--client"),
	"helm":                    helmTool(),
	"helm-docs":               helmDocsTool(),
	"golangci-lint":           lintTool(),
	"prometheus":              prometheusTool("prometheus"),
	"promtool":                prometheusTool("promtool"),
}

func kubernetesTool(name, condaPackage string, versionArgs ...string) tool {
	url := fmt.Sprintf("https://dl.k8s.io/release/v%s/bin/linux/%s/%s", kubernetesVersion, runtime.GOARCH, name)
	return tool{
		version: kubernetesVersion, versionArgs: versionArgs, condaPackage: condaPackage,
		release: release{url: url, checksums: url + ".sha256"},
	}
}

func helmTool() tool {
	platform := "linux-" + runtime.GOARCH
	url := fmt.Sprintf("https://get.helm.sh/helm-v%s-%s.tar.gz", helmVersion, platform)
	return tool{
		version: helmVersion, versionArgs: []string{"version", "--short"}, laterIsFine: true, condaPackage: "kubernetes-helm",
		release: release{url: url, checksums: url + ".sha256sum", member: platform + "/helm"},
	}
}

func helmDocsTool() tool {
	site := "https://github.com/norwoodj/helm-docs/releases/download/v" + helmDocsVersion + "/"
	arch := strings.Replace(runtime.GOARCH, "amd64", "x86_64", 1)
	return tool{
		version: helmDocsVersion, versionArgs: []string{"--version"}, condaPackage: "helm-docs",
		release: release{url: site + "helm-docs_" + helmDocsVersion + "_Linux_" + arch + ".tar.gz", checksums: site + "checksums.txt", member: "helm-docs"},
	}
}

func lintTool() tool {
	site := "https://github.com/golangci/golangci-lint/releases/download/v" + lintVersion + "/"
	stem := "golangci-lint-" + lintVersion
	folder := stem + "-linux-" + runtime.GOARCH
	return tool{
		version: lintVersion, versionArgs: []string{"version", "--short"}, condaPackage: "golangci-lint",
		release: release{url: site + folder + ".tar.gz", checksums: site + stem + "-checksums.txt", member: folder + "/golangci-lint"},
	}
}

// prometheusTool does not use conda-forge, because its package has no promtool.
func prometheusTool(name string) tool {
	site := "https://github.com/prometheus/prometheus/releases/download/v" + prometheusVersion + "/"
	folder := "prometheus-" + prometheusVersion + ".linux-" + runtime.GOARCH
	return tool{
		version: prometheusVersion, versionArgs: []string{"--version"}, laterIsFine: true, debianPackage: "prometheus",
		release: release{url: site + folder + ".tar.gz", checksums: site + "sha256sums.txt", member: folder + "/" + name},
	}
}
