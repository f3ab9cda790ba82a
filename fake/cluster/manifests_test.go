package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/fake/cluster"
)

const (
	twoConfigMaps = `apiVersion: v1
kind: ConfigMap
metadata: {name: a, namespace: NS}
data:
  text: |
    café
    ---
---
apiVersion: v1
kind: ConfigMap
metadata: {name: b, namespace: NS}
`
	jsonA = `"metadata": {"name": "a", "namespace": "NS"}, "data": {"text": "café\n---\n"}`
	jsonB = `"metadata": {"name": "b", "namespace": "NS"}`
	typed = `"apiVersion": "v1", "kind": "ConfigMap", `

	widgetCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`
	widget = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: shop}, size: 9007199254740993}"
)

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	g, dir := NewWithT(t), t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		g.Expect(os.MkdirAll(filepath.Dir(path), 0o700)).To(Succeed())
		g.Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	}
	return dir
}

// stoppingT keeps the message of a Fatalf.
type stoppingT struct {
	cluster.T
	message string
}

func (s *stoppingT) Fatalf(format string, args ...any) {
	s.message = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func fatalMessage(t *testing.T, misuse func(cluster.T)) string {
	stopping, done := &stoppingT{T: t}, make(chan struct{})
	go func() {
		defer close(done)
		misuse(stopping)
	}()
	<-done
	return stopping.message
}

func TestApplyReadsFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	g, c := NewWithT(t), cluster.Start(t, cluster.APIOnly())
	for name, text := range map[string]string{
		"plain":       twoConfigMaps,
		"crlf":        strings.ReplaceAll(twoConfigMaps, "\n", "\r\n"),
		"cr":          strings.ReplaceAll(twoConfigMaps, "\n", "\r"),
		"bom":         "\ufeff" + twoConfigMaps,
		"utf16":       twoConfigMaps,
		"padded":      "\n# Source: chart\n---\n---  # empty\n\n" + twoConfigMaps + "---\n# end",
		"saved":       strings.ReplaceAll(twoConfigMaps, "NS}", `NS, uid: 6f1c, resourceVersion: "77", managedFields: [{manager: kubectl}]}`),
		"json-stream": "{" + typed + jsonA + "}\n{" + typed + jsonB + "}",
		"json-dashes": "{" + typed + jsonA + "}\n---\n{" + typed + jsonB + "}",
		"list":        `{"apiVersion": "v1", "kind": "List", "items": [{` + typed + jsonA + "}, {" + typed + jsonB + "}]}",
		"typed-list":  `{"apiVersion": "v1", "kind": "ConfigMapList", "items": [{` + jsonA + "}, {" + jsonB + "}]}",
	} {
		if text = strings.ReplaceAll(text, "NS", name); name == "utf16" {
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		}
		c.Apply(t, writeFiles(t, map[string]string{
			"A.YAML": text, "z/namespace.yml": "{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}",
			"README.md": "not: [yaml", "._A.yaml": "\x00", ".git/x.yaml": "not: [yaml",
		}))
		g.Expect(c.Client().CoreV1().ConfigMaps(name).List(t.Context(), metav1.ListOptions{})).To(HaveField("Items", ConsistOf(
			HaveField("Data", HaveKeyWithValue("text", "café\n---\n")), HaveField("Name", "b"))), name)
	}
}

func TestApplyServesCRDsFirstAndUpdates(t *testing.T) {
	t.Parallel()
	g, c := NewWithT(t), cluster.Start(t, cluster.APIOnly())
	c.ApplyYAML(t, widget+"\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, namespace: stray}}\n---\n"+widgetCRD)
	get := c.Client().Discovery().RESTClient().Get().AbsPath("/apis/example.com/v2/namespaces/shop/widgets/w")
	g.Expect(get.DoRaw(t.Context())).To(ContainSubstring(`"size":9007199254740993`))
	c.ApplyYAML(t, strings.Replace(widget, "size", "weight", 1))
	g.Expect(get.DoRaw(t.Context())).To(And(ContainSubstring(`"weight"`), Not(ContainSubstring(`"size"`))))

	rival := strings.ReplaceAll(widgetCRD, "widgets", "gadgets")
	g.Expect(fatalMessage(t, func(t cluster.T) { c.ApplyYAML(t, rival) })).To(ContainSubstring("already in use"))
}

func TestApplyNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	g, c := NewWithT(t), cluster.Start(t, cluster.APIOnly())
	const good = "{apiVersion: v1, kind: ConfigMap, metadata: {name: good}}\n---\n"
	expect := func(text, says string) {
		t.Helper()
		dir := writeFiles(t, map[string]string{"bad.yaml": text})
		g.Expect(fatalMessage(t, func(t cluster.T) { c.Apply(t, dir) })).To(MatchRegexp(says))
	}
	expect(good+"a: [", `bad.yaml, document 2: .*yaml`)
	expect(good+"just words", `bad.yaml, document 2: an object needs apiVersion`)
	expect(good+"{apiVersion: v1, kind: List, items: [{kind: Secret}]}", `document 2, item 1: .*metadata.name`)
	expect(good+"{apiVersion: v1, kind: List, Items: [{kind: Secret}]}", `document 2: .*metadata.name`)
	expect(good+"{apiVersion: v1, kind: List, items: {kind: Secret}}", `document 2: .*items`)
	expect(good+"{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: 2024}}", `document 2: .*namespace.*2024`)
	expect(good+"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: caf\xe9}}", `bad.yaml: .*UTF-8`)
	expect(strings.Replace(twoConfigMaps, "\n---\n", "\n", 1), `bad.yaml, line 9: .*---`)
	expect("# nothing\n", `there are no objects in`)
	expect(strings.Repeat("#", 64<<20+1), `bad.yaml is larger than 64 MiB`)
	g.Expect(c.Client().CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{})).To(HaveField("Items", BeEmpty()))

	expect(good+widget, `document 2 \(Widget w\): the cluster does not serve this kind in example.com/v1`)
	expect("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {prots: []}}", `document 1 \(Service web\): .*prots`)
	g.Expect(fatalMessage(t, func(t cluster.T) { c.Apply(t, "no-such.yaml") })).To(ContainSubstring("no-such.yaml"))
	dir := writeFiles(t, map[string]string{"good.yaml": good})
	g.Expect(fatalMessage(t, func(t cluster.T) { c.InstallCRDs(t, dir) })).To(ContainSubstring("there are no CustomResourceDefinitions"))
}
