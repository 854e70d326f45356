package output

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

// encodeJSON returns JSON that is safe to show in a terminal and decodes to exactly the strings of the value. The
// JSONPrinter of cli-runtime takes only Kubernetes objects or JSON that is already encoded, and prints direction marks
// and the control characters from U+007F up as they are.
func encodeJSON(value any) ([]byte, error) {
	encoded, err := json.MarshalIndent(value, "", "  ")
	return text.Escape(append(encoded, '\n')), err
}

// EncodeYAML does the same in YAML, for a struct. The YAMLPrinter of cli-runtime fails on some control characters,
// alters others, and prints direction marks as they are.
func EncodeYAML(value any) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(encoded, &fields); err != nil {
		return nil, err
	}
	// An encoder keeps all that it has written in memory, which takes gigabytes for a long list. So each encoder is
	// given a few items, and they run in parallel.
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
	// Escape writes surrogate pairs, which YAML lacks, but the encoder has already escaped every character that would
	// need one.
	return text.Escape(out.Bytes()), err
}

// doubleQuoted is a string that is written in double quotes, which is the only style of YAML that has escapes.
type doubleQuoted string

func (s doubleQuoted) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(s)}, nil
}

func quoteUnprintable(tree any) any {
	switch node := tree.(type) {
	case string:
		// As a key, an unquoted << would be YAML's merge key.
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
