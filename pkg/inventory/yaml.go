package inventory

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// maxYAMLBytes is far below the limit of JSON, because a YAML document is parsed whole.
const maxYAMLBytes = 24 << 20

var errLargeYAML = fmt.Errorf("it is not JSON, and is larger than %d MiB, which is the limit for YAML", maxYAMLBytes>>20)

// yamlToJSON converts each document. The converter of sigs.k8s.io/yaml would lose PVs: if two lists were appended
// to one file with no "---" between them, it silently keeps only the last.
func yamlToJSON(r io.Reader) (io.Reader, error) {
	content, err := io.ReadAll(io.LimitReader(r, maxYAMLBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxYAMLBytes {
		return nil, errLargeYAML
	}
	var converted bytes.Buffer
	for decoder, encoder := yaml.NewDecoder(bytes.NewReader(content)), jsontext.NewEncoder(&converted); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return &converted, nil
		} else if err != nil {
			return nil, fmt.Errorf("%w (%w)", errNotList, err)
		}
		for _, node := range splitAtRepeatedKeys(document.Content[0]) {
			if err := encodeNode(encoder, node); err != nil {
				return nil, err
			}
		}
	}
}

func splitAtRepeatedKeys(root *yaml.Node) (parts []*yaml.Node) {
	if root.Kind != yaml.MappingNode {
		return []*yaml.Node{root}
	}
	var seen map[string]bool
	for i := 0; i < len(root.Content); i += 2 {
		if key := root.Content[i].Value; i == 0 || seen[key] {
			parts, seen = append(parts, &yaml.Node{Kind: yaml.MappingNode}), map[string]bool{}
		}
		seen[root.Content[i].Value] = true
		part := parts[len(parts)-1]
		part.Content = append(part.Content, root.Content[i:i+2]...)
	}
	return parts
}

func encodeNode(encoder *jsontext.Encoder, node *yaml.Node) error {
	// Aliases can make a small document large.
	if encoder.OutputOffset() > 4*maxYAMLBytes {
		return errLargeYAML
	}
	begin, end := jsontext.BeginArray, jsontext.EndArray
	switch node.Kind {
	case yaml.AliasNode:
		return encodeNode(encoder, node.Alias)
	case yaml.ScalarNode:
		return atLine(node, encodeScalar(encoder, node))
	case yaml.MappingNode:
		begin, end = jsontext.BeginObject, jsontext.EndObject
	}
	err := atLine(node, encoder.WriteToken(begin))
	for i := 0; i < len(node.Content) && err == nil; i++ {
		if child := node.Content[i]; node.Kind == yaml.MappingNode && i%2 == 0 {
			err = atLine(child, encoder.WriteToken(jsontext.String(child.Value)))
		} else {
			err = encodeNode(encoder, child)
		}
	}
	if err != nil {
		return err
	}
	return encoder.WriteToken(end)
}

// plainNumber leaves out such tags as 0089 and 12e34, which Python writes with no quotes.
var plainNumber = regexp.MustCompile(`^(0|[1-9]\d*)(\.\d+)?$`)

func encodeScalar(encoder *jsontext.Encoder, node *yaml.Node) error {
	switch tag := node.ShortTag(); {
	case tag == "!!null":
		return encoder.WriteToken(jsontext.Null)
	case tag == "!!bool":
		return encoder.WriteToken(jsontext.Bool(strings.EqualFold(node.Value, "true")))
	case tag != "!!str" && plainNumber.MatchString(node.Value):
		return encoder.WriteValue(jsontext.Value(node.Value))
	default:
		return encoder.WriteToken(jsontext.String(node.Value))
	}
}

func atLine(node *yaml.Node, err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = syntax.Err
	}
	if err != nil {
		return fmt.Errorf("line %d cannot be read: %w", node.Line, err)
	}
	return nil
}
