package plugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/errgroup"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/volume-ledger/volume-ledger/pkg/text"
)

// encodeJSON is safe to show in a terminal, and decodes to the very strings of the value.
func encodeJSON(value any) ([]byte, error) {
	encoded, err := json.MarshalIndent(value, "", "  ")
	return text.Escape(append(encoded, '\n')), err
}

// encodeYAML is encodeJSON in kubectl's style of YAML, for a struct. The usual JSONToYAML will not
// do: it fails on some control characters, alters others, and prints direction marks raw.
func encodeYAML(value any) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(encoded, &fields); err != nil {
		return nil, err
	}
	// An encoder keeps all that it has written, which for a long list takes gigabytes. So each
	// has a small part, and that lets them work side by side too.
	var (
		parts    []*[]byte
		encoders errgroup.Group
	)
	encoders.SetLimit(runtime.GOMAXPROCS(0))
	encode := func(part any) {
		out := new([]byte)
		parts = append(parts, out)
		encoders.Go(func() (err error) {
			*out, err = encodeYAMLWhole(part)
			return err
		})
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		var items []json.RawMessage
		if json.Unmarshal(fields[name], &items) != nil || len(items) == 0 {
			encode(map[string]json.RawMessage{name: fields[name]})
			continue
		}
		parts = append(parts, new([]byte(name+":\n")))
		for some := range slices.Chunk(items, 10) {
			encode(some)
		}
	}
	err = encoders.Wait()
	whole := make([][]byte, len(parts))
	for i, part := range parts {
		whole[i] = *part
	}
	return bytes.Join(whole, nil), err
}

func encodeYAMLWhole(value any) ([]byte, error) {
	encoded, err := json.Marshal(value)
	var tree any
	if err := errors.Join(err, utiljson.Unmarshal(encoded, &tree)); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err = errors.Join(encoder.Encode(quoteUnprintable(tree)), encoder.Close())
	// YAML has no surrogate pairs, but the encoder has escaped all that would need one.
	return text.Escape(out.Bytes()), err
}

// doubleQuoted is a string in the only style of YAML that has escapes.
type doubleQuoted string

func (s doubleQuoted) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(s)}, nil
}

func quoteUnprintable(tree any) any {
	switch node := tree.(type) {
	case string:
		// As a key, a bare << would be an order to merge.
		if strings.ContainsFunc(node, text.Unprintable) || node == "<<" {
			return doubleQuoted(node)
		}
	case []any:
		for i, item := range node {
			node[i] = quoteUnprintable(item)
		}
	case map[string]any:
		quoted := make(map[any]any, len(node))
		for key, item := range node {
			quoted[quoteUnprintable(key)] = quoteUnprintable(item)
		}
		return quoted
	}
	return tree
}
