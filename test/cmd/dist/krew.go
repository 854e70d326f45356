package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// krewManifest is krew's kind Plugin.
type krewManifest struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Version          string         `json:"version"`
		Homepage         string         `json:"homepage"`
		ShortDescription string         `json:"shortDescription"`
		Description      string         `json:"description"`
		Platforms        []krewPlatform `json:"platforms"`
	} `json:"spec"`
}

type krewPlatform struct {
	Selector metav1.LabelSelector `json:"selector"`
	URI      string               `json:"uri"`
	SHA256   string               `json:"sha256"`
	Bin      string               `json:"bin"`
}

func newKrewManifest(version string) *krewManifest {
	m := &krewManifest{TypeMeta: metav1.TypeMeta{APIVersion: "krew.googlecontainertools.github.com/v1alpha2", Kind: "Plugin"}}
	m.Metadata.Name = strings.TrimPrefix(plugin, "kubectl-")
	// krew takes only semantic versions with a v.
	if m.Spec.Version = "v" + strings.TrimPrefix(version, "v"); !semantic.MatchString(version) {
		m.Spec.Version = "v0.0.0+" + regexp.MustCompile(`[._]`).ReplaceAllString(version, "-")
	}
	m.Spec.Homepage = "https://" + module
	m.Spec.ShortDescription = "Find wasted disks, and undo deleted claims"
	m.Spec.Description = "`kubectl volumeledger report` finds the disks that are billed and not used. It needs\n" +
		"nothing installed in the cluster, and only reads. The other commands get back, clear\n" +
		"up and trace volumes where Volume Ledger's sidecar runs.\n"
	return m
}

func (m *krewManifest) add(p platform, uri string, archive []byte) {
	bin := plugin
	if p.os == "windows" {
		bin += ".exe"
	}
	m.Spec.Platforms = append(m.Spec.Platforms, krewPlatform{
		Selector: metav1.LabelSelector{MatchLabels: map[string]string{"os": p.os, "arch": p.arch}},
		URI:      uri, SHA256: fmt.Sprintf("%x", sha256.Sum256(archive)), Bin: bin,
	})
}

func (m *krewManifest) write(dir string) error {
	encoded, err := yaml.Marshal(m)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, m.Metadata.Name+".yaml"), encoded, 0o644)
}
