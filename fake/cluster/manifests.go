package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const (
	// maxManifestBytes is per file, and well above the largest bundles of CRDs.
	maxManifestBytes = 64 << 20
	sniffedBytes     = 4096
)

// manifest is an object, and where it was found.
type manifest struct {
	*unstructured.Unstructured
	origin string
}

// validate checks what decides where an object is sent.
func (m manifest) validate() error {
	namespace, _, _ := unstructured.NestedFieldNoCopy(m.Object, "metadata", "namespace")
	_, isText := namespace.(string)
	switch {
	case m.GetName() == "" && m.Object["items"] != nil:
		return errors.New("only a List has items, and each of them begins with a dash")
	case m.GetAPIVersion() == "" || m.GetKind() == "" || m.GetName() == "":
		return fmt.Errorf("an object needs apiVersion, kind and metadata.name, and this has %q, %q and %q", m.GetAPIVersion(), m.GetKind(), m.GetName())
	case namespace != nil && !isText:
		return fmt.Errorf("the namespace %v is not a string; put it in quotes", namespace)
	}
	return nil
}

func ofKinds(objects []manifest, kinds ...string) []manifest {
	return slices.DeleteFunc(objects, func(m manifest) bool { return !slices.Contains(kinds, m.GetKind()) })
}

func readManifests(paths []string) ([]manifest, error) {
	var objects []manifest
	for _, path := range paths {
		files, err := manifestFiles(path)
		if err != nil {
			return nil, err
		}
		for _, name := range files {
			file, err := os.Open(name)
			if err != nil {
				return nil, err
			}
			found, err := decodeManifests(name, file)
			if err := errors.Join(err, file.Close()); err != nil {
				return nil, err
			}
			objects = append(objects, found...)
		}
	}
	return objects, nil
}

func manifestFiles(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	return files, err
}

// decodeManifests numbers the documents that are not empty.
func decodeManifests(name string, file io.Reader) ([]manifest, error) {
	limited := http.MaxBytesReader(nil, io.NopCloser(file), maxManifestBytes)
	text, err := io.ReadAll(transform.NewReader(limited, unicode.BOMOverride(encoding.UTF8Validator)))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, fmt.Errorf("%s is larger than %d MiB; split it", name, maxManifestBytes>>20)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	// A lone CR ends a line in YAML, but the decoder would miss a --- after it and drop the document.
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
	if line := secondKind(lines); line > 0 {
		return nil, fmt.Errorf("%s, line %d: the document has a kind already; put a line of --- between objects", name, line)
	}
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(lines), sniffedBytes)
	var objects []manifest
	for number := 1; ; {
		origin := fmt.Sprintf("%s, document %d", name, number)
		var document json.RawMessage
		var content any
		err := decoder.Decode(&document)
		if err == nil && len(document) > 0 {
			err = utiljson.Unmarshal(document, &content)
		}
		switch {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, fmt.Errorf("%s: %w", origin, err)
		case content != nil:
			objects = append(objects, flatten(origin, content, metav1.TypeMeta{})...)
			number++
		}
	}
}

// secondKind gives the line where one object runs into the next, or 0. The
// decoder would keep the last of them and drop the others.
func secondKind(text string) int {
	number, seen := 0, false
	for line := range strings.Lines(text) {
		number++
		isKind := strings.HasPrefix(line, "kind:")
		if isKind && seen {
			return number
		}
		seen = (seen || isKind) && !strings.HasPrefix(line, "---")
	}
	return 0
}

// flatten takes Lists apart. An item of a typed one, such as a PodList, may leave out its type.
func flatten(origin string, content any, implied metav1.TypeMeta) []manifest {
	fields, _ := content.(map[string]any) // What is no object is refused for having no kind.
	object := &unstructured.Unstructured{Object: fields}
	object.SetAPIVersion(cmp.Or(object.GetAPIVersion(), implied.APIVersion))
	object.SetKind(cmp.Or(object.GetKind(), implied.Kind))
	itemKind, isList := strings.CutSuffix(object.GetKind(), "List")
	given, hasItems := fields["items"]
	items, isSequence := given.([]any)
	if !isList || !hasItems || (given != nil && !isSequence) {
		return []manifest{{object, origin}}
	}
	var objects []manifest
	for i, item := range items {
		objects = append(objects, flatten(fmt.Sprintf("%s, item %d", origin, i+1), item, metav1.TypeMeta{APIVersion: object.GetAPIVersion(), Kind: itemKind})...)
	}
	return objects
}
