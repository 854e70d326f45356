package preflight

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

func chartSchema(t *testing.T) definition {
	t.Helper()
	file, err := os.ReadFile("../../charts/volume-ledger/files/volumeledger.io_volumeprovisioningintents.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema           struct{ OpenAPIV3Schema definition }
				SelectableFields []struct{ JSONPath string }
			}
		}
	}
	if err := yaml.Unmarshal(file, &crd); err != nil {
		t.Fatal(err)
	}
	version := crd.Spec.Versions[0]
	root := version.Schema.OpenAPIV3Schema
	for _, field := range version.SelectableFields {
		root.Selectable = append(root.Selectable, selectableField{strings.TrimPrefix(field.JSONPath, ".")})
	}
	maps.DeleteFunc(root.Properties, func(name string, _ definition) bool { return name != "spec" && name != "status" })
	return root
}

// walk visits each property below d, with the map that holds it.
func walk(d definition, prefix string, visit func(parent map[string]definition, name, path string)) {
	if d.Items != nil {
		walk(*d.Items, prefix, visit)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Properties)) {
		visit(d.Properties, name, prefix+name)
		walk(d.Properties[name], prefix+name+".", visit)
	}
}

func TestTheChartsCRDPasses(t *testing.T) {
	if flaws := schemaFlaws(chartSchema(t)); len(flaws) > 0 {
		t.Errorf("the chart's CRD %s", strings.Join(flaws, ", "))
	}
}

func TestEveryMissingFieldIsFound(t *testing.T) {
	root := chartSchema(t)
	walk(root, "", func(parent map[string]definition, name, path string) {
		field := parent[name]
		delete(parent, name)
		if flaws := schemaFlaws(root); !slices.Equal(flaws, []string{"lacks the field " + path}) {
			t.Errorf("without %s the flaws are %q", path, flaws)
		}
		parent[name] = field
	})
	for i, field := range root.Selectable {
		without := root
		without.Selectable = slices.Delete(slices.Clone(root.Selectable), i, i+1)
		if flaws := schemaFlaws(without); !slices.Equal(flaws, []string{"cannot select by " + field.Path}) {
			t.Errorf("without selection by %s the flaws are %q", field.Path, flaws)
		}
	}
}

func TestEnumsAreThoseOfTheChartsCRD(t *testing.T) {
	want := map[string][]string{}
	walk(chartSchema(t), "", func(parent map[string]definition, name, path string) {
		field := parent[name]
		if field.Items != nil {
			field = *field.Items
		}
		if len(field.Enum) > 0 {
			want[path] = field.Enum
		}
	})
	if diff := cmp.Diff(want, enums); diff != "" {
		t.Errorf("the table of enums differs from the CRD (-CRD +table):\n%s", diff)
	}
}

func TestWhatWouldBeRejectedIsFound(t *testing.T) {
	for _, c := range []struct {
		field string
		edit  func(*definition)
		want  string
	}{
		{"origin", func(d *definition) { d.Enum = d.Enum[1:] }, "rejects Provisioned in spec.origin"},
		{"driver", func(d *definition) { d.Enum = []string{"one"} }, "restricts the values of spec.driver"},
		{"inDoubt", func(d *definition) { d.Type = "string" }, "has another type for spec.inDoubt"},
		{"volumeHandle", func(d *definition) { d.MaxLength = new(128) }, "limits spec.volumeHandle to 128 characters"},
		{"claim", func(d *definition) { d.Required = append(d.Required, "uid") }, "requires spec.claim.uid"},
	} {
		root := chartSchema(t)
		field := root.Properties["spec"].Properties[c.field]
		c.edit(&field)
		root.Properties["spec"].Properties[c.field] = field
		if flaws := schemaFlaws(root); !slices.Equal(flaws, []string{c.want}) {
			t.Errorf("the flaws are %q, want %q", flaws, c.want)
		}
	}
}
