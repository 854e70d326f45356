// Command api-docs writes the API reference from the CRD, so that the page says
// what the API server enforces.
package main

//go:generate go run . ../../../charts/volume-ledger/files/volumeledger.io_volumeprovisioningintents.yaml ../../../docs/reference/api.md
//go:generate go run . ../../../charts/volume-ledger/files/volumeledger.io_volumedeletions.yaml ../../../docs/reference/deletions.md
//go:generate go run . ../../../charts/volume-ledger/files/volumeledger.io_deletionpauses.yaml ../../../docs/reference/pauses.md

import (
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

type schema = apiextensionsv1.JSONSchemaProps

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: api-docs CRD PAGE")
	}
	manifest, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	page, err := render(manifest)
	if err != nil {
		log.Fatalf("%s: %v", os.Args[1], err)
	}
	if err := os.WriteFile(os.Args[2], []byte(page), 0o644); err != nil {
		log.Fatal(err)
	}
}

func render(manifest []byte) (string, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.UnmarshalStrict(manifest, &crd); err != nil {
		return "", err
	}
	if n := len(crd.Spec.Versions); n != 1 || crd.Spec.Versions[0].Schema == nil {
		return "", fmt.Errorf("the page describes one version with a schema, and the CRD has %d versions", n)
	}
	version, names := crd.Spec.Versions[0], crd.Spec.Names
	root := *version.Schema.OpenAPIV3Schema

	var columns, wide, selectable []string
	for _, column := range version.AdditionalPrinterColumns {
		if column.Priority == 0 {
			columns = append(columns, column.Name)
		} else {
			wide = append(wide, column.Name)
		}
	}
	for _, field := range version.SelectableFields {
		selectable = append(selectable, strings.TrimPrefix(field.JSONPath, "."))
	}

	var page strings.Builder
	fmt.Fprintf(&page, `<!-- Generated from the CRD by "make generate". DO NOT EDIT. -->

# %s

%s

| | |
|---|---|
| API version | %s |
| Scope | %s |
| Resource names | %s |
| Columns | %s; with %s, also %s |
| Field selectors | %s |
`, names.Kind, prose(root.Description), code(crd.Spec.Group+"/"+version.Name), crd.Spec.Scope, code(append([]string{names.Plural}, names.ShortNames...)...),
		strings.Join(columns, ", "), code("-o wide"), strings.Join(wide, ", "), code(selectable...))
	for _, part := range []string{"spec", "status"} {
		if field, ok := root.Properties[part]; ok {
			writeObject(&page, part, field)
		}
	}
	return page.String(), nil
}

// writeObject gives an object a section, followed by those of the objects in it.
func writeObject(page *strings.Builder, path string, field schema) {
	object := element(field)
	fmt.Fprintf(page, "\n%s %s\n\n%s\n\n| Field | Type | Meaning | Constraints |\n|---|---|---|---|\n",
		strings.Repeat("#", min(2+strings.Count(path, "."), 3)), path, prose(field.Description))
	names := slices.Sorted(maps.Keys(object.Properties))
	for _, name := range names {
		child := object.Properties[name]
		fmt.Fprintf(page, "| %s | %s | %s | %s |\n", code(name), typeOf(path+"."+name, child), prose(child.Description),
			constraints(child, slices.Contains(object.Required, name)))
	}
	if len(object.XValidations) > 0 {
		page.WriteString("\nThe API server enforces these rules:\n\n")
	}
	for _, rule := range object.XValidations {
		fmt.Fprintf(page, "- %s.\n", prose(rule.Message))
	}
	for _, name := range names {
		if child := object.Properties[name]; len(element(child).Properties) > 0 {
			writeObject(page, path+"."+name, child)
		}
	}
}

// element looks through lists to what they hold.
func element(s schema) schema {
	for s.Items != nil {
		s = *s.Items.Schema
	}
	return s
}

func typeOf(path string, s schema) string {
	switch {
	case s.Items != nil:
		return "list of " + typeOf(path, *s.Items.Schema)
	case len(s.Properties) > 0:
		return fmt.Sprintf("[object](#%s)", strings.ToLower(strings.ReplaceAll(path, ".", "")))
	case s.AdditionalProperties != nil:
		return "map of " + typeOf(path, *s.AdditionalProperties.Schema)
	case s.XIntOrString:
		return "quantity"
	case s.Format == "date-time":
		return "time"
	default:
		return s.Type
	}
}

func constraints(s schema, required bool) string {
	var parts []string
	if required {
		parts = append(parts, "required")
	}
	var values []string
	for _, value := range element(s).Enum {
		values = append(values, strings.Trim(string(value.Raw), `"`))
	}
	if len(values) > 0 {
		parts = append(parts, "one of "+code(values...))
	}
	if s.Default != nil {
		parts = append(parts, "default "+code(strings.Trim(string(s.Default.Raw), `"`)))
	}
	if s.Minimum != nil {
		parts = append(parts, fmt.Sprintf("at least %g", *s.Minimum))
	}
	for _, bound := range []struct {
		format string
		limit  *int64
	}{
		{"length at least %d", s.MinLength}, {"length at most %d", s.MaxLength},
		{"items at least %d", s.MinItems}, {"items at most %d", s.MaxItems},
	} {
		if bound.limit != nil {
			parts = append(parts, fmt.Sprintf(bound.format, *bound.limit))
		}
	}
	return strings.Join(parts, "; ")
}

var markdownEscapes = strings.NewReplacer("|", `\|`, "<", "&lt;")

// prose fits a description into a table cell.
func prose(text string) string {
	return markdownEscapes.Replace(strings.Join(strings.Fields(text), " "))
}

func code(words ...string) string { return "`" + strings.Join(words, "`, `") + "`" }
