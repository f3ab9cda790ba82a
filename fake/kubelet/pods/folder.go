package pods

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/tools/cache"
)

// folder reads a folder of static Pod manifests, again and again.
type folder struct {
	path string
	// lastRead has the Pods of each file.
	lastRead map[string][]manifest
}

// read gives the folder's Pods, and what is wrong with its files. A file that
// has become faulty keeps the Pods that it had.
func (f *folder) read() ([]manifest, []error, error) {
	entries, err := os.ReadDir(f.path)
	if err != nil {
		return nil, nil, fmt.Errorf("read the static Pods: %w", err)
	}
	var all []manifest
	var problems []error
	read, sources := map[string][]manifest{}, map[cache.ObjectName]string{}
	for _, entry := range entries {
		path := filepath.Join(f.path, entry.Name())
		// Editors leave such files around.
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || strings.HasSuffix(path, "~") {
			continue
		}
		manifests, faults := readManifests(path)
		for _, kept := range f.lastRead[path] {
			if len(faults) > 0 && !slices.ContainsFunc(manifests, func(m manifest) bool { return m.Name == kept.Name && m.Namespace == kept.Namespace }) {
				manifests = append(manifests, kept)
			}
		}
		read[path], problems = manifests, append(problems, faults...)
		for _, m := range manifests {
			name := cache.MetaObjectToName(m)
			if first, taken := sources[name]; taken {
				problems = append(problems, fmt.Errorf("%s: the Pod %s is already defined at %s", m.source, name, first))
				continue
			}
			all, sources[name] = append(all, m), m.source
		}
	}
	f.lastRead = read
	return all, problems, nil
}

// hash changes with a manifest's content.
func (m manifest) hash() string {
	encoded, _ := m.Marshal() // Generated code that cannot fail.
	return fmt.Sprintf("%.16x", sha256.Sum256(encoded))
}
