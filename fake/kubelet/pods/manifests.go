package pods

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/isobar-k8s/isobar/internal/smallfile"
)

// manifest is a static Pod, with the file and line that it came from.
type manifest struct {
	*v1.Pod
	source string
}

// document is one of the objects in a file.
type document struct {
	text []byte
	line int
}

// readManifests gives the Pods of a file that can be read, and an error for
// each document that cannot.
func readManifests(path string) ([]manifest, []error) {
	text, err := smallfile.Read(path)
	if err != nil {
		return nil, []error{err}
	}
	split := splitYAML
	if strings.EqualFold(filepath.Ext(path), ".json") {
		split = splitJSON
	}
	documents, splitErr := split(text)
	var manifests []manifest
	var problems []error
	for _, doc := range documents {
		source := fmt.Sprintf("%s: line %d", path, doc.line)
		pods, err := decodePods(doc.text, true)
		for _, pod := range pods {
			manifests = append(manifests, manifest{pod, source})
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", source, err))
		}
	}
	if splitErr != nil {
		problems = append(problems, fmt.Errorf("%s: %w", path, splitErr))
	}
	return manifests, problems
}

func splitYAML(text []byte) ([]document, error) {
	var documents []document
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return documents, err
		}
		if root := node.Content[0]; root.ShortTag() != "!!null" {
			root.Style = 0 // In braces it would be taken for JSON.
			encoded, err := yaml.Marshal(root)
			if err != nil {
				return documents, fmt.Errorf("line %d: %w", root.Line, err)
			}
			documents = append(documents, document{encoded, root.Line})
		}
	}
}

func splitJSON(text []byte) ([]document, error) {
	lineAt := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	var documents []document
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			syntax, _ := errors.AsType[*json.SyntaxError](err)
			return documents, fmt.Errorf("line %d: %w", lineAt(cmp.Or(syntax, &json.SyntaxError{Offset: int64(len(text))}).Offset), err)
		}
		documents = append(documents, document{raw, lineAt(decoder.InputOffset() - int64(len(raw)))})
	}
}

// decodePods reads a Pod or, if lists are allowed, a list of them.
func decodePods(text []byte, listsAllowed bool) ([]*v1.Pod, error) {
	obj, kind, err := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer().Decode(text, nil, nil)
	if err != nil {
		return nil, err
	}
	var items [][]byte
	switch obj := obj.(type) {
	case *v1.Pod:
		if obj.Name == "" {
			return nil, errors.New("the Pod has no name")
		}
		obj.Namespace = cmp.Or(obj.Namespace, metav1.NamespaceDefault)
		return []*v1.Pod{obj}, nil
	case *v1.PodList:
		for _, pod := range obj.Items {
			pod.APIVersion, pod.Kind = "v1", "Pod"
			encoded, _ := json.Marshal(pod) // It has just been decoded.
			items = append(items, encoded)
		}
	case *v1.List:
		for _, item := range obj.Items {
			items = append(items, item.Raw)
		}
	default:
		listsAllowed = false
	}
	if !listsAllowed {
		return nil, fmt.Errorf("a %s is not a Pod", kind.Kind)
	}
	var pods []*v1.Pod
	var problems error
	for i, item := range items {
		decoded, err := decodePods(item, false)
		if pods = append(pods, decoded...); err != nil {
			problems = errors.Join(problems, fmt.Errorf("item %d: %w", i+1, err))
		}
	}
	return pods, problems
}
