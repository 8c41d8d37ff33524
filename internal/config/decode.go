package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice/policy"
)

// Anchors can make a small file stand for an endless one.
const maxVisits, maxMergeDepth = 5_000_000, 16

// decode fills a value from a node. The YAML library's own decoding cannot be
// used: it drops null values, which would lose the mask "null", and it has no
// place for variables, lines or suggestions.
func (s *source) decode(node *yaml.Node, target reflect.Value, path []string) {
	if node = s.visit(node); node == nil {
		return
	}
	kind := target.Kind()
	switch target.Interface().(type) {
	case policy.Value, netip.Prefix:
		kind = reflect.String
	}
	switch kind {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		s.decode(node, target.Elem(), path)
	case reflect.Struct:
		s.decodeStruct(node, target, path)
	case reflect.Map:
		target.Set(reflect.MakeMap(target.Type()))
		for _, e := range s.entries(node, path, 0) {
			value := reflect.New(target.Type().Elem()).Elem()
			s.decode(e.value, value, s.enter(path, e.key))
			target.SetMapIndex(reflect.ValueOf(e.key.Value).Convert(target.Type().Key()), value)
		}
	case reflect.Slice:
		s.decodeList(node, target, path)
	default:
		if err := s.decodeScalar(node, target); err != nil {
			s.failAt(node.Line, path, "%v", err)
		}
	}
}

func (s *source) visit(node *yaml.Node) *yaml.Node {
	if s.visits++; s.visits == maxVisits {
		s.failAt(node.Line, nil, "the file's anchors stand for more than %d values", maxVisits)
	}
	if s.visits >= maxVisits {
		return nil
	}
	return cmp.Or(node.Alias, node)
}

// enter notes where a key is, and returns its path.
func (s *source) enter(path []string, key *yaml.Node) []string {
	path = append(slices.Clip(path), key.Value)
	s.lines[pathKey(path)] = key.Line
	return path
}

type entry struct{ key, value *yaml.Node }

// entries returns a mapping's own entries, then those that it merges in.
func (s *source) entries(node *yaml.Node, path []string, depth int) []entry {
	if node = s.visit(node); node == nil || node.Tag == "!!null" {
		return nil
	}
	if node.Kind != yaml.MappingNode || depth > maxMergeDepth {
		s.failAt(node.Line, path, "expected entries of the form name: value")
		return nil
	}
	var own, merged []entry
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		switch key, value := pair[0], pair[1]; {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			for _, part := range value.Content {
				merged = append(merged, s.entries(part, path, depth+1)...)
			}
		case key.Tag == "!!merge":
			merged = append(merged, s.entries(value, path, depth+1)...)
		case key.Kind != yaml.ScalarNode || key.Value == "":
			s.failAt(key.Line, path, "expected a name before the colon")
		case seen[key.Value] != 0:
			s.failAt(key.Line, path, "%q is also on line %d; keep one", key.Value, seen[key.Value])
		default:
			own, seen[key.Value] = append(own, entry{key, value}), key.Line
		}
	}
	for _, e := range merged {
		if seen[e.key.Value] == 0 {
			own, seen[e.key.Value] = append(own, e), e.key.Line
		}
	}
	return own
}

func (s *source) decodeStruct(node *yaml.Node, target reflect.Value, path []string) {
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(target.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" && name != "-" {
			fields[name] = field.Index
		}
	}
	for _, e := range s.entries(node, path, 0) {
		if index, ok := fields[e.key.Value]; ok {
			s.decode(e.value, target.FieldByIndex(index), s.enter(path, e.key))
			continue
		}
		s.failAt(e.key.Line, path, "unknown key %q%s", e.key.Value, oneOf(e.key.Value, fields))
	}
}

// oneOf suggests the nearest of some names, or else lists them.
func oneOf[V any](typed string, known map[string]V) string {
	if suggestion := policy.DidYouMean(typed, maps.Keys(known)); suggestion != "" {
		return suggestion
	}
	if len(known) == 0 {
		return "; none is defined"
	}
	names := slices.Sorted(maps.Keys(known))
	return "; expected one of " + strings.Join(names[:min(len(names), 20)], ", ")
}

// decodeList takes one value for a list of one.
func (s *source) decodeList(node *yaml.Node, target reflect.Value, path []string) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode || node.Tag == "!!null" {
		items = node.Content
	}
	for _, item := range items {
		value := reflect.New(target.Type().Elem()).Elem()
		s.decode(item, value, path)
		if value.Kind() == reflect.String {
			s.enter(path, &yaml.Node{Value: value.String(), Line: item.Line})
		}
		target.Set(reflect.Append(target, value))
	}
}

func (s *source) decodeScalar(node *yaml.Node, target reflect.Value) error {
	if node.Kind != yaml.ScalarNode {
		return errors.New("expected one value, not a list or a block")
	}
	if !strings.HasPrefix(node.Tag, "!!") {
		return errors.New("a value that starts with ! needs quotes")
	}
	if node.Tag == "!!null" && (target.Type() != reflect.TypeFor[policy.Mask]() || node.Value == "") {
		return errors.New("the value is missing; give one, or remove the key")
	}
	text, err := s.expand(node.Value)
	if err != nil {
		return err
	}
	switch value := target.Addr().Interface().(type) {
	case *policy.Mask:
		*value = policy.Mask(strings.ToLower(text))
		return value.Validate()
	case *policy.Value:
		*value = attribute(text, node.Style == 0)
	case *netip.Prefix:
		*value, err = parsePeers(text)
	case *policy.Bytes:
		size, sizeErr := humanize.ParseBytes(text)
		if *value = policy.Bytes(size); sizeErr != nil || *value < 0 {
			return fmt.Errorf("expected a size such as 256MiB, not %q", text)
		}
	case *time.Duration:
		if *value, err = time.ParseDuration(strings.ReplaceAll(text, " ", "")); err != nil || *value < 0 {
			return fmt.Errorf("expected a time with its unit, such as 500ms, 20s or 5m, not %q", text)
		}
	default:
		return decodePlain(text, target)
	}
	return err
}

var truths = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func decodePlain(text string, target reflect.Value) error {
	switch target.Kind() {
	case reflect.String:
		target.SetString(text)
		return nil
	case reflect.Bool:
		truth, ok := truths[strings.ToLower(text)]
		if !ok {
			return fmt.Errorf("expected true or false, not %q", text)
		}
		target.SetBool(truth)
		return nil
	}
	number, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	switch {
	case err != nil || math.IsNaN(number):
		return fmt.Errorf("expected a number, not %q", text)
	case number < 0 || number > 1e18:
		return fmt.Errorf("expected a number from 0 to 1e18, not %s", text)
	case target.CanFloat():
		target.SetFloat(number)
	case number != math.Trunc(number):
		return fmt.Errorf("expected a whole number, not %s", text)
	default:
		target.SetInt(int64(number))
	}
	return nil
}

var decimal = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)

// attribute keeps as text what YAML would turn into another number, such as 007 or 1e3.
func attribute(text string, unquoted bool) policy.Value {
	switch lower := strings.ToLower(text); {
	case unquoted && decimal.MatchString(text):
		return policy.Value{Kind: policy.Number, Text: text}
	case unquoted && (lower == "true" || lower == "false"):
		return policy.Value{Kind: policy.Bool, Text: lower}
	}
	return policy.Value{Kind: policy.String, Text: text}
}

func parsePeers(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Prefix(address.BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return prefix, fmt.Errorf("expected an IP address or a range such as 10.0.0.0/8, not %q", text)
	}
	return prefix.Masked(), nil
}
