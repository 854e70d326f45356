// Package chart_test checks the chart, the exporter and the alerts with real helm,
// promtool and Prometheus.
package chart_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

const (
	chart        = "../../charts/volume-ledger"
	crdName      = "volumeprovisioningintents.volumeledger.io"
	exporterName = "volume-ledger-exporter"
)

func TestMain(m *testing.M) {
	harness.Main(m, harness.Options{})
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(content)
}

// write returns the path of a new file with the content.
func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	harness.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// template runs helm template, which needs no cluster. An error carries what helm said.
func template(t *testing.T, values string) (string, error) {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), harness.Program(t, "helm"), "template", chart, "--values", write(t, values))
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, stderr.String())
	}
	return string(output), nil
}

// render returns the chart's objects by "Kind/name".
func render(t *testing.T, values string) map[string]*unstructured.Unstructured {
	t.Helper()
	output, err := template(t, values)
	harness.Must(t, err)
	objects := map[string]*unstructured.Unstructured{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(output)); ; {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		harness.Must(t, err)
		objects[object.GetKind()+"/"+object.GetName()] = object
	}
}
